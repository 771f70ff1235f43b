"""`rocrand-tune setup`: fetch rocRAND's source and an AMD toolchain into the cache folder."""

import argparse
import sys

from ..provision.install import install
from ..provision.layout import rocrand_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "For Debian 12 and 13; needs no root. Only the path of rocRAND's tree goes to standard "
        "output, so this works: export ROCRAND_SRC=$(rocrand-tune setup)"
    )
    parser.add_argument(
        "--rocrand-only",
        action="store_true",
        help="skip the AMD toolchain, which an NVIDIA GPU or an installed ROCm makes unnecessary",
    )


def run(arguments: argparse.Namespace) -> int:
    install(toolchain=not arguments.rocrand_only, say=lambda line: print(line, file=sys.stderr))
    print(rocrand_folder())
    return 0
