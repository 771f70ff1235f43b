"""`rocrand-tune cache`: show the build cache, or clear it."""

import argparse
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..build.cache import KEEP_DAYS, builds_folder, clear_builds

_KINDS = {".so": "builds", ".failed": "failed builds", ".base": "git revisions"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "What `rocrand-tune setup` fetched is not part of it, and stays."
    parser.add_argument(
        "--clear", action="store_true", help="remove all of it, unless a run is using it"
    )


def run(arguments: argparse.Namespace) -> int:
    folder = builds_folder()
    entries = list(folder.iterdir()) if folder.exists() else []
    if not entries:
        print(f"{folder} is empty.")
        return 0
    counts = Counter(path.suffix for path in entries)
    size = f"{_bytes_in(folder) / 2**20:,.1f} MiB"
    if arguments.clear:
        clear_builds()
    print(f"Removed {size} from {folder}" if arguments.clear else f"{folder} holds {size}")
    for ending, kind in _KINDS.items():
        print(f"  {kind}: {counts[ending]}")
    if not arguments.clear:
        print(f"Runs remove what has been unused for {KEEP_DAYS} days; --clear removes it all.")
    return 0


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a run's draft, renamed meanwhile
                total += Path(parent, name).lstat().st_size
    return total
