"""`rocrand-tune include-dir`: print the folder that holds rocrand_tune.hpp."""

import argparse

from ..files import packaged_kernels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'For example: g++ -O2 -I"$(rocrand-tune include-dir)" program.cpp'


def run(arguments: argparse.Namespace) -> int:
    print(packaged_kernels())
    return 0
