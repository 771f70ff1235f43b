"""Plant each bug of a list in a copy of rocRAND, and show whether and why the run fails.

    python benchmarks/planted_bugs.py ROCRAND BUGS.toml [NAME ...]

Each table of BUGS.toml describes one bug, with these keys:

    edits     a list of [file under library/, old text, new text]
    deleted   a list of files under library/ to remove
    select    the expression for pytest's -m
    options   pytest's options, in which BASE stands for ROCRAND; the default is a small validation
              on the CPU
    reported  text that an edit adds; the run may pass if comparison.md lists its line as path:line

The exit status is 1 if any bug goes undetected.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

DEFAULT_OPTIONS = ["--validate-only", "--arch=cpu", "--tune-threads=256", "--tune-blocks=16"]


def link_or_copy(source: str, destination: str) -> None:
    """Make a hard link, which saves copying rocRAND's tables, or a copy on another file system."""
    try:
        os.link(os.path.realpath(source), destination)
    except OSError:
        shutil.copy(source, destination)


def plant(tree: Path, name: str, bug: dict) -> None:
    for file, old, new in bug.get("edits", []):
        path = tree / "library" / file
        text = path.read_text()
        if old not in text:
            sys.exit(f"{name}: {file} does not contain {old!r}")
        path.unlink()  # Writing through the hard link would edit the original too.
        path.write_text(text.replace(old, new))
    for file in bug.get("deleted", []):
        (tree / "library" / file).unlink()


def listed_line(tree: Path, bug: dict, comparison: Path) -> str | None:
    """Return the line of the bug's `reported` text as path:line, if the comparison lists it."""
    if "reported" not in bug or not comparison.exists():
        return None
    report = comparison.read_text().replace("\\", "")
    for file, _, _ in bug["edits"]:
        ranges = re.findall(rf"library/{re.escape(file)}:(\d+)(?:-(\d+))?", report)
        lines = (tree / "library" / file).read_text().split("\n")
        for first, last in ranges:
            for number in range(int(first), int(last or first) + 1):
                if number <= len(lines) and bug["reported"] in lines[number - 1]:
                    return f"library/{file}:{number}"
    return None


def print_first_failure(completed: subprocess.CompletedProcess[str]) -> None:
    """Print pytest's report of the first failure, or all its output if there is no such report."""
    report = re.search(r"(?ms)^_+ .*? _+$(.*?)^(?:_+|=+) ", completed.stdout)
    text = report[1] if report else completed.stdout + completed.stderr
    for line in text.strip().splitlines():
        if not line.lstrip().startswith(("repeat:", "check:", "command:")):
            print(f"    {line[:240]}", flush=True)


def is_detected(source: Path, name: str, bug: dict) -> bool:
    """Run pytest on a copy of `source` that has the bug, and return whether the run reports it."""
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "rocrand")
        shutil.copytree(
            source, tree, ignore=shutil.ignore_patterns(".git"), copy_function=link_or_copy
        )
        plant(tree, name, bug)
        options = [
            option.replace("BASE", str(source)) for option in bug.get("options", DEFAULT_OPTIONS)
        ]
        command = [sys.executable, "-m", "pytest", "-q", *options, "-m", bug["select"]]
        completed = subprocess.run(
            [*command, f"--rocrand-src={tree}"], cwd=folder, capture_output=True, text=True
        )
        line = listed_line(tree, bug, Path(folder, "tune-output/comparison.md"))
    if completed.returncode == 0 and line:
        print(f"{name}: passed, with {line} listed as not covered", flush=True)
        return True
    has_failed = completed.returncode == 1
    outcome = "detected" if has_failed else f"not detected (exit status {completed.returncode})"
    print(f"{name}: {outcome}")
    print_first_failure(completed)
    return has_failed


def main() -> int:
    source, listing, *names = sys.argv[1:]
    bugs = tomllib.loads(Path(listing).read_text())
    detected = [is_detected(Path(source).absolute(), name, bugs[name]) for name in names or bugs]
    print(f"{sum(detected)} of {len(detected)} bugs were detected")
    return 0 if all(detected) else 1


if __name__ == "__main__":
    sys.exit(main())
