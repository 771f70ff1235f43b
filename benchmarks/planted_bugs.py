"""Plant each bug of a list in a copy of rocRAND, and show whether and why the run fails.

    python benchmarks/planted_bugs.py ROCRAND BUGS.toml [NAME ...]

Each table of BUGS.toml describes one bug, with these keys:

    edits    a list of [file under library/, old text, new text]
    select   the expression for pytest's -m
    options  pytest's options; the default is a small validation on the CPU

The exit status is 1 if any bug goes undetected.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

DEFAULT_OPTIONS = ["--validate-only", "--arch=cpu", "--tune-threads=256", "--tune-blocks=16"]


def plant(tree: Path, name: str, edits: list[list[str]]) -> None:
    for file, old, new in edits:
        path = tree / "library" / file
        text = path.read_text()
        if old not in text:
            sys.exit(f"{name}: {file} does not contain {old!r}")
        path.write_text(text.replace(old, new))


def print_first_failure(completed: subprocess.CompletedProcess[str]) -> None:
    """Print pytest's report of the first failure, or all its output if there is no such report."""
    report = re.search(r"(?ms)^_+ .*? _+$(.*?)^(?:_+|=+) ", completed.stdout)
    text = report[1] if report else completed.stdout + completed.stderr
    for line in text.strip().splitlines():
        if not line.lstrip().startswith(("repeat:", "check:", "command:")):
            print(f"    {line[:240]}", flush=True)


def is_detected(source: Path, name: str, bug: dict) -> bool:
    """Run pytest on a copy of `source` that has the bug, and return whether an item fails."""
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(source, Path(folder, "rocrand"))
        plant(tree, name, bug["edits"])
        options = [*bug.get("options", DEFAULT_OPTIONS), "-m", bug["select"]]
        command = [sys.executable, "-m", "pytest", "-q", *options, f"--rocrand-src={tree}"]
        completed = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    has_failed = completed.returncode == 1
    outcome = "detected" if has_failed else f"not detected (exit status {completed.returncode})"
    print(f"{name}: {outcome}")
    print_first_failure(completed)
    return has_failed


def main() -> int:
    source, listing, *names = sys.argv[1:]
    bugs = tomllib.loads(Path(listing).read_text())
    detected = [is_detected(Path(source), name, bugs[name]) for name in names or bugs]
    print(f"{sum(detected)} of {len(detected)} bugs were detected")
    return 0 if all(detected) else 1


if __name__ == "__main__":
    sys.exit(main())
