"""Measure the speed-up of the recommended configs over the defaults, independently of the tuner.

    python benchmarks/tuned_speedup.py OUTPUT

OUTPUT is the folder of a finished `pytest --tune --rocrand-src=...` on an NVIDIA GPU. The configs
are merged into the headers of a scratch copy of rocRAND, which is edited to treat the GPU as a
gfx942. tuned_speedup.hip then times rocRAND's own generator types. The exit status is 1 if a target
is missed.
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
from pytest_rocrand_tune.tuning.written_files import WrittenFiles

KIB, MIB = 2**10, 2**20
SIZES = (16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB, 64 * MIB, 128 * MIB, 1024 * MIB)
SCORED_SIZES = (MIB, 16 * MIB, 128 * MIB)
MIN_SPEEDUP = 1.07
MAX_CASE_SLOWDOWN = 0.06  # This is the tuner's limit, doubled to allow for the noise here.


def edit(path: Path, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, path.read_text())
    if not count:
        sys.exit(f"{path.name} differs from rocRAND 6.4.3, which this benchmark needs.")
    path.write_text(text)


def make_scratch_tree(folder: Path, subject: Subject, results: list[Result]) -> None:
    """Write a copy of the sources in which the recommended configs take effect on this GPU."""
    for name, content in subject.snapshot.files.items():
        write_atomically(folder / name, content)
    tree = folder / "rocrand"
    types = rng_folder(tree) / "config_types.hpp"
    edit(types, r"(USE_DEVICE_DISPATCH\)\s+return target_arch::)unknown", r"\1gfx942")
    edit(types, r"(\(void\)stream;\s+arch = target_arch::)unknown", r"\1gfx942")
    # Threefry accepts the ordering but never stores it, so its tuned config would be ignored.
    edit(
        rng_folder(tree) / "threefry.hpp",
        r"(set_order\(rocrand_ordering order\)\s*\{)",
        r"\1 m_order = order;",
    )
    as_gfx942 = [result | {"arch": "gfx942", "incumbent": None} for result in results]
    headers = config_folder(tree)
    destination = Destination(
        subject.generators, headers, existing=headers, tree=tree, in_place=True
    )
    written = WrittenFiles()
    publish(as_gfx942, destination, None, written)
    if written.errors:
        sys.exit(written.errors[0])


def program_source(result: Result, subject: Subject) -> str:
    """Return tuned_speedup.hip, preceded by the definitions that it needs for one generator."""
    generator = subject.generators[result["generator"]]
    template = template_of(generator)
    default_type = f"{source_name(generator)}_generator"
    tuned_type = default_type
    lines = [f'#include "rng/{template.header}"']
    if generator.blocks_at_compile_time:
        # This generator ignores its config header, so pass the config as a template argument. It
        # has only one ordering, so the dispatch on the ordering is compiled out.
        config = Config.from_dict(result["chosen"] or {})
        provider = f"static_config_provider<{config.threads}, {config.blocks}>"
        tuned_type = template.name.replace("System", "rocrand_impl::system::device_system")
        tuned_type = tuned_type.replace("Provider", provider)
        lines = [
            '#include "rng/config_types.hpp"',
            "#define dynamic_dispatch(order, ...) (__VA_ARGS__)(std::false_type{})",
            *lines,
            f'#ifndef __CUDA_ARCH__\n#include "{template.extra_source}"\n#endif',
        ]
    lines += ["using namespace rocrand_impl::host;", f"#define WORD_BITS {generator.word_bits}"]
    lines += [f"using Default = {default_type};", f"using Tuned = {tuned_type};"]
    return "\n".join([*lines, Path(__file__).with_suffix(".hip").read_text()])


def build(folder: Path, plan: Plan, result: Result) -> Path:
    """Build the timing program for one generator, and return its path."""
    program = folder / result["generator"]
    program.with_suffix(".cu").write_text(program_source(result, plan.subject))
    includes = [f"-I{name}" for name in ("kernels/platform/cuda", *plan.subject.snapshot.includes)]
    command = [plan.target.toolchain.compiler, *plan.target.toolchain.flags, "-w"]
    command = ["-O3" if word == "-O1" else word for word in command]  # Users build with -O3.
    subprocess.run([*command, *includes, f"{program}.cu", "-o", program], cwd=folder, check=True)
    return program


def measure(program: Path) -> dict[int, list[float]]:
    """Run a timing program, and return its speed-up in each case, by call size."""
    printed = subprocess.check_output([program, *map(str, SIZES)], text=True)
    rows = [[float(word) for word in line.split()] for line in printed.splitlines()]
    return dict(zip(SIZES, rows, strict=True))


def report_targets(
    mean_speedups: dict[str, dict[int, float]], case_speedups: dict[str, float]
) -> bool:
    """Print the overall figures beside their targets, and return whether all are met."""
    counted = [by_size for name, by_size in mean_speedups.items() if name != "mt19937"]
    overall = {size: geometric_mean(by_size[size] for by_size in counted) for size in SIZES}
    print(f"{'without mt19937':28}", *(f"{speedup:8.3f}" for speedup in overall.values()))

    scored = geometric_mean(overall[size] for size in SCORED_SIZES)
    case, worst_case = min(case_speedups.items(), key=lambda pair: pair[1])
    worst_mean = min(min(by_size.values()) for by_size in mean_speedups.values())
    targets = [
        ("1, 16 and 128 MiB together", scored, scored >= MIN_SPEEDUP),
        (f"the worst case, {case}", worst_case, slowdown(worst_case) <= MAX_CASE_SLOWDOWN),
        ("the worst mean of a generator at any size", worst_mean, not is_notable(worst_mean)),
    ]
    for label, figure, is_met in targets:
        print(f"{label}: {figure:.4f}, which {'meets' if is_met else 'misses'} the target")
    return all(is_met for _, _, is_met in targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    results = list(results_in(parser.parse_args().output).values())
    plan = plan_of(results[0])
    mean_speedups, case_speedups = {}, {}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(parallel_builds()) as pool:
        make_scratch_tree(Path(folder), plan.subject, results)
        programs = list(pool.map(lambda result: build(Path(folder), plan, result), results))
        print(f"{plan.device.name:28}", *(f"{size_name(size):>8}" for size in SIZES))
        for result, program in zip(results, programs, strict=True):
            name = result["generator"]
            speedups = measure(program)
            mean_speedups[name] = {size: geometric_mean(speedups[size]) for size in SIZES}
            cases = plan.subject.generators[name].cases
            for size in SCORED_SIZES:
                for case, speedup in zip(cases, speedups[size], strict=True):
                    case_speedups[f"{name}-{case.name} at {size_name(size)}"] = speedup
            label = f"{name:16}{Config.from_dict(result['chosen'] or {})!s:12}"
            print(label, *(f"{mean:8.3f}" for mean in mean_speedups[name].values()), flush=True)
    return 0 if report_targets(mean_speedups, case_speedups) else 1


if __name__ == "__main__":
    sys.exit(main())
