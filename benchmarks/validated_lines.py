"""Measure the share of the lines in rocRAND's library/ that a validation on the CPU runs.

    python benchmarks/validated_lines.py --rocrand-src=DIR [--missing] [PYTEST OPTIONS]

Every build of rocRAND gets clang's coverage counters, which needs clang's profile runtime (Debian:
libclang-rt-22-dev). A line counts if it has code in the host's build, so what only a GPU compiles
is left out. It has run if it ran in any instantiation. The builds go to a cache of their own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from elftools.elf.elffile import ELFFile

from pytest_rocrand_tune.files import cache_folder
from pytest_rocrand_tune.platforms.compilers import llvm_tool
from pytest_rocrand_tune.subjects.rocrand.interfaces import host_toolchain

VALIDATION = ["--validate-only", "--tune-quasi", "--arch=cpu", "--tune-timeout=1800", "-q"]
LIBRARY = "rocrand/library/"  # Builds read the tree under this name.


def validate(source: Path, work: Path, profiles: Path, options: list[str]) -> int:
    """Run an instrumented validation, and return pytest's exit status."""
    cache = work / cache_folder().name
    if not cache.exists():
        cache.mkdir(parents=True)
        # Keep the AMD toolchain that `rocrand-tune setup` downloaded.
        (cache / "amd").symlink_to(cache_folder() / "amd")
    counted = work / "counted.txt"
    counted.write_text(f"src:*{LIBRARY}*\n")
    flags = ["-fprofile-instr-generate", "-fcoverage-mapping", "-fcoverage-compilation-dir=."]
    # A worker is killed, so its counters must live in a mapped file, which %c asks for.
    flags += [f"-fprofile-list={counted}", "-mllvm", "-runtime-counter-relocation"]
    environment = os.environ | {
        "XDG_CACHE_HOME": str(work),
        "CCC_OVERRIDE_OPTIONS": "#" + " ".join(f"+{flag}" for flag in flags),
        "LLVM_PROFILE_FILE": str(profiles / "%c%m-%p.profraw"),
    }
    command = [sys.executable, "-m", "pytest", *VALIDATION, f"--rocrand-src={source}", *options]
    return subprocess.run(command, cwd=work, env=environment).returncode


def is_instrumented_library(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return False
        elf = ELFFile(file)
        return elf["e_type"] == "ET_DYN" and elf.has_section("__llvm_covmap")


def line_counts(work: Path, profiles: Path) -> dict[str, dict[int, bool]]:
    """Return whether each line with code has run, by file."""
    clang = host_toolchain(None).compiler
    merged = profiles / "merged.profdata"
    raw = profiles.glob("*.profraw")
    subprocess.run([llvm_tool(clang, "llvm-profdata"), "merge", *raw, "-o", merged], check=True)
    builds = (work / cache_folder().name / "builds").glob("*.so")
    has_run: dict[str, dict[int, bool]] = defaultdict(dict)
    # Given several libraries, llvm-cov would keep only the first record of each function.
    for library in filter(is_instrumented_library, builds):
        export = [llvm_tool(clang, "llvm-cov"), "export", "-format=lcov", "-skip-functions"]
        export += [f"-instr-profile={merged}", library]
        for record in subprocess.run(export, capture_output=True, text=True).stdout.splitlines():
            key, _, value = record.partition(":")
            if key == "SF":
                name = os.path.normpath(value).partition(LIBRARY)[2]
            elif key == "DA" and name:
                line, count = map(int, value.split(","))
                # A count that is derived by subtraction wraps around if threads lose increments.
                has_run[name][line] = has_run[name].get(line, False) or 0 < count < 2**62
    return has_run


def missing_ranges(lines: dict[int, bool]) -> str:
    ranges = []
    for has_run, group in groupby(sorted(lines), key=lines.get):
        first, *rest = group
        if not has_run:
            ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return " ".join(ranges)


def share(runs: list[bool]) -> str:
    return f"{sum(runs)} of {len(runs)} lines ({sum(runs) / len(runs):.1%})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--missing", action="store_true", help="list the lines that did not run")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the builds of this tree")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        work = (arguments.keep or Path(folder)).absolute()
        profiles = Path(folder, "profiles")
        status = validate(arguments.rocrand_src.absolute(), work, profiles, options)
        has_run = line_counts(work, profiles)
    for name, lines in sorted(has_run.items()):
        missing = f": {missing_ranges(lines)}" if arguments.missing else ""
        print(f"{name}: {share(list(lines.values()))}{missing}")
    print(f"all: {share([run for lines in has_run.values() for run in lines.values()])}")
    return status


if __name__ == "__main__":
    sys.exit(main())
