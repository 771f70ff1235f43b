"""The package's inner parts, put together as a run has them: with real builds or made-up times."""

import random
from contextlib import closing, contextmanager, nullcontext
from types import SimpleNamespace

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.harness import Harness
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.device import assumed_device
from pytest_rocrand_tune.run.generator_run import CheckReport, Failure, GeneratorRun, Progress
from pytest_rocrand_tune.run.plan import Plan
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.run.scheduler import Scheduler
from pytest_rocrand_tune.subjects.bundled import Bundled
from pytest_rocrand_tune.subjects.candidates import Target
from pytest_rocrand_tune.timing.race import gpu_noise
from pytest_rocrand_tune.worker.process import VariantError


def candidates_of(subject, name, target):
    toolchain, device = subject.toolchain(target, None), assumed_device(target.partition(":")[0])
    return subject.candidates(name, Target(target, device, toolchain))


def built(recipe):
    with closing(Builder(1)) as builder:
        return builder.build(recipe).result()


@contextmanager
def real_bench(subject, name):
    plan, selection = make_plan(subject.settings, subject), {name: subject.generators[name].cases}
    with closing(Harness(plan, selection, Progress(), on_wait=print)) as harness:
        yield harness.generator_run(name)


def finish(steps, restart=lambda: None):
    scheduler = Scheduler(lambda: None, restart)
    scheduler.start("it", steps)
    return scheduler.finish("it")


class MadeUpBench(GeneratorRun):
    """The real race, on a device that is made up. Its configs are known by their blocks.

    `speed` is given the blocks and a workload. Each call is off by `noise`, and each config by
    `bias` for a whole process. A call in `bursts` takes three times as long.
    """

    def __init__(self, speed, *, noise=0.005, bias=0.0, bursts=0.0, seed=0, name="xorwow"):
        self.speed, self.noise, self.bias, self.bursts = speed, noise, bias, bursts
        self.random, self.biases, self.processes = random.Random(seed), {}, 1
        self.wrong, self.crashes, self.smoke_tested, self.forgotten = set(), set(), set(), 0
        subject = _BUNDLED
        plan = Plan(
            subject.settings, subject, [Target("sm_90", assumed_device("sm_90"), None)], None
        )
        timer = SimpleNamespace(rounds=3, noise=gpu_noise, time=self.time, wake=dict, settle=dict)
        done = SimpleNamespace(done=lambda: True, exception=lambda: None)
        self.build = lambda *candidates, urgent=False: [done for _ in candidates]
        generator = subject.generators[name]
        super().__init__(plan, generator, generator.cases, None, self, timer, Progress())

    def finish(self, steps):
        return finish(steps, self.restart)

    def restart(self):
        self.biases, self.processes = {}, self.processes + 1

    def reset(self):
        self.forgotten += 1

    def at(self, place):
        return nullcontext()

    def _is_remote(self, candidate):
        return False

    def runnable(self, candidate):
        return SimpleNamespace(blocks=candidate.config.blocks, remote=None)

    def check(self, candidate, timed=(), *, stop_at_failure=False):
        blocks, verdict = candidate.config.blocks, CheckReport(candidate)
        if candidate.suites == ("screen",) and not timed:
            self.smoke_tested.add(blocks)
        if candidate.suites == ("battery",) and blocks in self.wrong:
            verdict.failures[self.cases[0]] = Failure("invalid_output", "wrong", "wrong")
        return verdict

    def same(self, model, other, cases, calls):
        return iter(())

    def time(self, targets, workloads, rounds):
        targets = [x.blocks for x in targets]
        if targets[1:] and self.crashes & set(targets):
            self.crashing = True
        if getattr(self, "crashing", False) and self.crashes & set(targets):
            raise VariantError("crash", "signal 11")

        def ms(blocks, workload):
            chance = self.random
            bias = self.biases.setdefault(blocks, chance.lognormvariate(0, self.bias))
            off = chance.lognormvariate(0, self.noise) * (3 if chance.random() < self.bursts else 1)
            return workload.size / 1e9 / self.speed(blocks, workload) * bias * off

        return [{x: [ms(t, x) for _ in range(rounds)] for x in workloads} for t in targets]


_BUNDLED = Bundled(Settings())
