"""The small commands about the package's own folders: `setup`, `cache` and `include-dir`.

`setup` must run where the package's dependencies are not installed, so none is imported here.
"""

import argparse
import os
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

from ..provision.install import install
from ..provision.layout import rocrand_folder

_KINDS = {".so": "builds", ".failed": "failed builds", ".base": "git revisions"}


class Setup:
    """Fetches rocRAND's source and an AMD toolchain into the cache folder."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.epilog = (
            "For Debian 12 and 13; needs no root. Only the path of rocRAND's tree goes to standard "
            "output, so this works: export ROCRAND_SRC=$(rocrand-tune setup)"
        )
        parser.add_argument(
            "--rocrand-only",
            action="store_true",
            help="skip the AMD toolchain, which an NVIDIA GPU or an installed ROCm makes "
            "unnecessary",
        )
        parser.add_argument(
            "--libraries",
            action="store_true",
            help="also fetch Debian's built librocrand 6.4.3 and 7.2.4, which take 640 MB",
        )

    @staticmethod
    def run(arguments: argparse.Namespace) -> int:
        install(
            toolchain=not arguments.rocrand_only,
            libraries=arguments.libraries,
            say=lambda line: print(line, file=sys.stderr),
        )
        print(rocrand_folder())
        return 0


class IncludeDir:
    """Prints the folder that holds rocrand_tune.hpp."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.epilog = 'For example: g++ -O2 -I"$(rocrand-tune include-dir)" program.cpp'

    @staticmethod
    def run(arguments: argparse.Namespace) -> int:
        from ..files import packaged_kernels

        print(packaged_kernels())
        return 0


class Cache:
    """Shows the build cache, or clears it."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.epilog = "What `rocrand-tune setup` fetched is not part of it, and stays."
        parser.add_argument(
            "--clear", action="store_true", help="remove all of it, unless a run is using it"
        )

    @staticmethod
    def run(arguments: argparse.Namespace) -> int:
        from ..build.cache import KEEP_DAYS, builds_folder, clear_builds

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
