"""Implements `setup`, `cache` and `include-dir`, which manage the package's own folders.

`setup` must work before the package's dependencies are installed, so this module imports none of
them at the top level.
"""

import argparse
import sys
from collections import Counter

from ..provision.install import install
from ..provision.layout import rocrand_folder

_KIND_BY_SUFFIX = {".so": "builds", ".failed": "failed builds", ".base": "git revisions"}


class Setup:
    """The command that downloads rocRAND's source and an AMD toolchain into the cache folder."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.epilog = (
            "This works on Debian 12 and 13, without root. It prints only the path of rocRAND's "
            "tree to standard output, so you can run: export ROCRAND_SRC=$(rocrand-tune setup)"
        )
        parser.add_argument(
            "--rocrand-only",
            action="store_true",
            help="skip the AMD toolchain, which is not needed with an NVIDIA GPU or with ROCm",
        )
        parser.add_argument(
            "--libraries",
            action="store_true",
            help="also download Debian's built librocrand 6.4.3 and 7.2.4, which take 640 MB",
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
    """The command that prints the folder that holds rocrand_tune.hpp."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.epilog = 'For example: g++ -O2 -I"$(rocrand-tune include-dir)" program.cpp'

    @staticmethod
    def run(arguments: argparse.Namespace) -> int:
        from ..files import packaged_kernels

        print(packaged_kernels())
        return 0


class Cache:
    """The command that shows or clears the build cache."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.epilog = "The downloads of `rocrand-tune setup` are not part of it, and are kept."
        parser.add_argument(
            "--clear", action="store_true", help="empty the cache, unless a run is using it"
        )

    @staticmethod
    def run(arguments: argparse.Namespace) -> int:
        from ..build.cache import (
            KEEP_DAYS,
            SIZE_VARIABLE,
            builds_folder,
            bytes_in,
            clear_builds,
            size_limit,
        )
        from ..model.workload import size_name

        folder = builds_folder()
        entries = list(folder.iterdir()) if folder.exists() else []
        if not entries:
            print(f"{folder} is empty.")
            return 0
        counts = Counter(path.suffix for path in entries)
        size = f"{bytes_in(entries, set()) / 2**20:,.1f} MiB"
        if arguments.clear:
            clear_builds()
            print(f"Removed {size} from {folder}")
        else:
            print(f"{folder} holds {size}")
        for suffix, kind in _KIND_BY_SUFFIX.items():
            print(f"  {kind}: {counts[suffix]}")
        if not arguments.clear:
            print(
                f"Each run removes the entries that were not used for {KEEP_DAYS} days, and the "
                f"least recently used ones above {size_name(size_limit())}.\n"
                f"Set {SIZE_VARIABLE} to change that limit. Use --clear to remove all."
            )
        return 0
