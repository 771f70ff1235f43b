"""Measure the share of the lines in rocRAND's library/ that a validation on the CPU runs.

    python benchmarks/validated_lines.py --rocrand-src=DIR [--missing] [PYTEST OPTIONS]

Every build of rocRAND gets clang's coverage counters, which needs clang's profile runtime (Debian:
libclang-rt-22-dev). A line counts if it has code in the host's build, so what only a GPU compiles
is left out. It has run if it ran in any instantiation. The builds go to a cache of their own.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from elftools.elf.elffile import ELFFile

from pytest_rocrand_tune.files import cache_folder
from pytest_rocrand_tune.platforms.compilers import llvm_tool
from pytest_rocrand_tune.subjects.rocrand.interfaces import host_toolchain

# Seeding mt19937 takes very long here, because its threads all increment the same counters.
VALIDATION = ["--validate-only", "--tune-quasi", "--arch=cpu", "--tune-timeout=7200", "-q"]
LIBRARY = "rocrand/library/"  # Builds read the tree under this name.

Lines = dict[int, bool]  # It says whether each line has run.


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


def exported_files(
    library: Path, merged: Path, clang: str
) -> Iterator[tuple[str, Lines, set[int]]]:
    """Yield each file of rocRAND in a library, its lines, and the first lines of its functions."""
    export = [llvm_tool(clang, "llvm-cov"), "export", "-format=lcov", f"-instr-profile={merged}"]
    text = subprocess.run([*export, library], capture_output=True, text=True).stdout
    for path, records in re.findall(r"(?ms)^SF:(.*?)$(.*?)^end_of_record", text):
        if name := os.path.normpath(path).partition(LIBRARY)[2]:
            counts = re.findall(r"(?m)^DA:(\d+),(\d+)", records)
            # A count that is derived by subtraction wraps around if threads lose increments.
            lines = {int(line): 0 < int(count) < 2**62 for line, count in counts}
            yield name, lines, set(map(int, re.findall(r"(?m)^FN:(\d+)", records)))


def line_counts(work: Path, profiles: Path) -> dict[str, Lines]:
    """Return whether each line with code has run, by file.

    A library that never calls a function reports all its lines, even comments and what an #if
    skips. Such a line is left out if another library shows that it has no code.
    """
    clang = host_toolchain(None).compiler
    merged = profiles / "merged.profdata"
    raw = profiles.glob("*.profraw")
    subprocess.run([llvm_tool(clang, "llvm-profdata"), "merge", *raw, "-o", merged], check=True)
    builds = (work / cache_folder().name / "builds").glob("*.so")
    reported, ran, with_code, without_code = set(), set(), set(), set()
    # Given several libraries, llvm-cov would keep only the first record of each function.
    for library in filter(is_instrumented_library, builds):
        for name, lines, starts in exported_files(library, merged, clang):
            function_ran, previous = False, 0
            for line, has_run in lines.items():
                if line in starts:
                    function_ran = has_run
                elif function_ran:
                    without_code.update((name, skipped) for skipped in range(previous + 1, line))
                reported.add((name, line))
                if has_run:
                    ran.add((name, line))
                if has_run or function_ran:
                    with_code.add((name, line))
                previous = line
    by_file: dict[str, Lines] = defaultdict(dict)
    for name, line in with_code | (reported - without_code):
        by_file[name][line] = (name, line) in ran
    return by_file


def missing_ranges(lines: Lines) -> str:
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
