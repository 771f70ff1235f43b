"""Plants each fault of a list in a copy of rocRAND, and shows why its run fails.

    python benchmarks/faults.py ROCRAND FAULTS.toml [NAME ...]

Each table of the list has `edits`, as [file under library/, old text, new text], and `select`, for
-m. It may have `options`, in place of a small validation on the CPU.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

SMALL = ["--validate-only", "--arch=cpu", "--tune-threads=256", "--tune-blocks=16"]


def is_found(source: Path, name: str, fault: dict) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        tree = shutil.copytree(source, Path(folder, "rocrand"))
        for file, old, new in fault["edits"]:
            text = (path := tree / "library" / file).read_text()
            if old not in text:
                sys.exit(f"{name}: {file} does not have {old!r}")
            path.write_text(text.replace(old, new))
        options = [*fault.get("options", SMALL), "-m", fault["select"], f"--rocrand-src={tree}"]
        command = [sys.executable, "-m", "pytest", "-q", *options]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    print(f"{name}: {'fails' if done.returncode == 1 else f'exit status {done.returncode}'}")
    report = re.search(r"(?ms)^_+ .*? _+$(.*?)^(?:_+|=+) ", done.stdout)
    for line in (report[1] if report else done.stdout + done.stderr).strip().splitlines():
        if not line.lstrip().startswith(("repeat:", "check:", "command:")):
            print(f"    {line[:240]}", flush=True)
    return done.returncode == 1


def main() -> int:
    source, listing, *names = sys.argv[1:]
    problems = tomllib.loads(Path(listing).read_text())
    found = [is_found(Path(source), name, problems[name]) for name in names or problems]
    print(f"{sum(found)} of {len(found)} faults fail their run")
    return not all(found)


if __name__ == "__main__":
    sys.exit(main())
