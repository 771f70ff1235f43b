"""The speed of a run's choices over the default configs, through rocRAND's own generator types.

    python benchmarks/judge.py OUTPUT

OUTPUT is the folder of a finished `pytest --tune --rocrand-src=...` on an NVIDIA GPU. The choices
are merged into the headers of a scratch copy, in which the GPU passes for a gfx942. judge.hip does
the timing. The exit status is 1 if a target is missed.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from stored_run import plan_of, results_in

from pytest_rocrand_tune.build.builder import parallel_builds
from pytest_rocrand_tune.files import write_atomically
from pytest_rocrand_tune.headers.destination import Destination
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.result import Result
from pytest_rocrand_tune.model.score import is_notable, slowdown
from pytest_rocrand_tune.model.workload import size_name
from pytest_rocrand_tune.rocrand.generators import source_name, template_of
from pytest_rocrand_tune.rocrand.layout import config_folder, rng_folder
from pytest_rocrand_tune.run.plan import Plan
from pytest_rocrand_tune.subjects.subject import Subject
from pytest_rocrand_tune.tuning.publish import publish
from pytest_rocrand_tune.tuning.written import WrittenFiles

KIB, MIB = 2**10, 2**20
SIZES = (16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB, 64 * MIB, 128 * MIB, 1024 * MIB)
SCORED = (MIB, 16 * MIB, 128 * MIB)
LEAST_GAIN = 1.07
LARGEST_LOSS_OF_A_CASE = 0.06  # the tuner's limit, and as much again for the noise here


def edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text())
    if not count:
        sys.exit(f"{path.name} is not as in rocRAND 6.4.3.")
    path.write_text(text)


def make_scratch_tree(folder: Path, subject: Subject, results: list[Result]) -> None:
    for name, content in subject.snapshot.files.items():
        write_atomically(folder / name, content)
    tree = folder / "rocrand"
    types = rng_folder(tree) / "config_types.hpp"
    edit(types, r"(USE_DEVICE_DISPATCH\)\s+return target_arch::)unknown", r"\1gfx942")
    edit(types, r"(\(void\)stream;\s+arch = target_arch::)unknown", r"\1gfx942")
    # Threefry accepts the ordering and never stores it.
    edit(
        rng_folder(tree) / "threefry.hpp",
        r"(set_order\(rocrand_ordering order\)\s*\{)",
        r"\1 m_order = order;",
    )
    stand_ins = [result | {"arch": "gfx942", "incumbent": None} for result in results]
    headers = config_folder(tree)
    to = Destination(subject.generators, headers, existing=headers, tree=tree, in_place=True)
    publish(stand_ins, to, None, done := WrittenFiles())
    if done.errors:
        sys.exit(done.errors[0])


def source(result: Result, subject: Subject) -> str:
    template = template_of(generator := subject.generators[result["generator"]])
    own_type = f"{source_name(generator)}_generator"
    lines, tuned = [f'#include "rng/{template.header}"'], own_type
    if generator.blocks_at_compile_time:
        # Its header has no effect, so the config goes in by hand. Its one ordering is enough.
        config = Config.from_dict(result["chosen"] or {})
        provider = f"static_config_provider<{config.threads}, {config.blocks}>"
        tuned = template.name.replace("System", "rocrand_impl::system::device_system")
        tuned = tuned.replace("Provider", provider)
        lines = [
            '#include "rng/config_types.hpp"',
            "#define dynamic_dispatch(order, ...) (__VA_ARGS__)(std::false_type{})",
            *lines,
            f'#ifndef __CUDA_ARCH__\n#include "{template.extra_source}"\n#endif',
        ]
    lines += ["using namespace rocrand_impl::host;", f"#define WORD_BITS {generator.word_bits}"]
    lines += [f"using Default = {own_type};", f"using Tuned = {tuned};"]
    return "\n".join([*lines, Path(__file__).with_suffix(".hip").read_text()])


def build(folder: Path, plan: Plan, result: Result) -> Path:
    program = folder / result["generator"]
    program.with_suffix(".cu").write_text(source(result, plan.subject))
    includes = [f"-I{name}" for name in ("kernels/platform/cuda", *plan.subject.snapshot.includes)]
    command = [plan.target.toolchain.compiler, *plan.target.toolchain.flags, "-w"]
    command = ["-O3" if word == "-O1" else word for word in command]  # as users build
    subprocess.run([*command, *includes, f"{program}.cu", "-o", program], cwd=folder, check=True)
    return program


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    results = list(results_in(parser.parse_args().output).values())
    plan, gains, of_cases = plan_of(results[0]), {}, {}
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(parallel_builds()) as pool:
        make_scratch_tree(Path(name), plan.subject, results)
        programs = list(pool.map(lambda result: build(Path(name), plan, result), results))
        print(f"{plan.device.name:28}", *(f"{size_name(size):>8}" for size in SIZES))
        for result, program in zip(results, programs, strict=True):
            printed = subprocess.check_output([program, *map(str, SIZES)], text=True)
            rows = (list(map(float, line.split())) for line in printed.splitlines())
            ratios = dict(zip(SIZES, rows, strict=True))
            gains[program.name] = {size: geometric_mean(ratios[size]) for size in SIZES}
            for size in SCORED:
                cases = plan.subject.generators[program.name].cases
                for case, ratio in zip(cases, ratios[size], strict=True):
                    of_cases[f"{program.name}-{case.name} at {size_name(size)}"] = ratio
            row = f"{program.name:16}{Config.from_dict(result['chosen'] or {})!s:12}"
            print(row, *(f"{x:8.3f}" for x in gains[program.name].values()), flush=True)

    ten = {x: geometric_mean(gains[name][x] for name in gains if name != "mt19937") for x in SIZES}
    together = geometric_mean(ten[size] for size in SCORED)
    case, ratio = min(of_cases.items(), key=lambda pair: pair[1])
    worst = min(ratio for by_size in gains.values() for ratio in by_size.values())
    print(f"{'without mt19937':28}", *(f"{x:8.3f}" for x in ten.values()))
    targets = [
        ("1, 16 and 128 MiB together", together, together >= LEAST_GAIN),
        (f"the worst case, {case}", ratio, slowdown(ratio) <= LARGEST_LOSS_OF_A_CASE),
        ("the worst mean of a generator at any size", worst, not is_notable(worst)),
    ]
    for label, figure, is_met in targets:
        print(f"{label}: {figure:.4f}, which {'meets' if is_met else 'misses'} the target")
    return int(not all(is_met for _, _, is_met in targets))


if __name__ == "__main__":
    sys.exit(main())
