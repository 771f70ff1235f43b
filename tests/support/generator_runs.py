"""Sets up one generator's run without pytest, with real builds or with made-up times."""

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
    """Return a generator's candidates for a target, without needing that device."""
    toolchain, device = subject.toolchain(target, None), assumed_device(target.partition(":")[0])
    return subject.candidates(name, Target(target, device, toolchain))


def built(recipe):
    """Build a recipe and wait for it."""
    with closing(Builder(1)) as builder:
        return builder.build(recipe).result()


@contextmanager
def real_run(subject, name):
    """Provide a generator's run that has a real builder, worker and timer."""
    plan, selection = make_plan(subject.settings, subject), {name: subject.generators[name].cases}
    with closing(Harness(plan, selection, Progress(), on_wait=print)) as harness:
        yield harness.generator_run(name)


def finish(steps, restart=lambda: None):
    """Run one task to its end, and return its result. `restart` stands for a new process."""
    scheduler = Scheduler(lambda: None, restart)
    scheduler.start("it", steps)
    return scheduler.finish("it")


class SimulatedRun(GeneratorRun):
    """A generator's run that uses the real race on a simulated device, as its own worker.

    Configs are identified by their block count. `speed` maps a block count and a workload to a
    speed. Each call has a relative error of `noise`, and each config one of `bias` for a whole
    process. A share `bursts` of the calls takes three times as long. Block counts in `wrong` fail
    the test battery, and those in `crashes` crash from the first time that they are timed beside
    another.
    """

    def __init__(self, speed, *, noise=0.005, bias=0.0, bursts=0.0, seed=0, name="xorwow"):
        self.speed, self.noise, self.bias, self.bursts = speed, noise, bias, bursts
        self.random = random.Random(seed)
        self.biases = {}
        self.processes = 1
        self.wrong, self.crashes, self.smoke_tested = set(), set(), set()
        self.is_crashing = False
        self.seconds_waited = 0.0
        self.resets = 0  # how often the worker was reset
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
        self.resets += 1

    def on_runtime(self, runtime):
        return nullcontext()

    def _is_remote(self, candidate):
        return False

    def runnable(self, candidate):
        return SimpleNamespace(blocks=candidate.config.blocks, remote=None)

    def check(self, candidate, timed=(), *, stop_at_failure=False):
        blocks, report = candidate.config.blocks, CheckReport(candidate)
        if candidate.suites == ("screen",) and not timed:
            self.smoke_tested.add(blocks)
        if candidate.suites == ("battery",) and blocks in self.wrong:
            report.failures[self.cases[0]] = Failure("invalid_output", "wrong", "wrong")
        return report

    def same(self, model, other, cases, calls):
        return iter(())

    def time(self, targets, workloads, rounds):
        block_counts = [target.blocks for target in targets]
        if self.crashes & set(block_counts):
            self.is_crashing |= len(targets) > 1
            if self.is_crashing:
                raise VariantError("crash", "signal 11")

        def sample(blocks, workload):
            bias = self.biases.setdefault(blocks, self.random.lognormvariate(0, self.bias))
            error = self.random.lognormvariate(0, self.noise)
            if self.random.random() < self.bursts:
                error *= 3
            return workload.size / 1e9 / self.speed(blocks, workload) * bias * error

        return [
            {workload: [sample(blocks, workload) for _ in range(rounds)] for workload in workloads}
            for blocks in block_counts
        ]


_BUNDLED = Bundled(Settings())
