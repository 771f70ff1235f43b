"""Measure how much longer a build takes in a tree of ROCm 10.2's shape than in 6.4.3.

    python benchmarks/later_build_time.py --rocrand-src=DIR --arch=gfx942

DIR is rocRAND 6.4.3, from which tests/support/later_tree.py derives the other tree. Each figure is
the compilers' CPU time, starting with an empty build cache. No GPU is needed.
"""

import argparse
import os
import resource
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.files import cache_folder
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.device import assumed_device
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.subjects.candidates import Target
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.later_tree import later_tree

TARGET_RATIO = 1.5


def children_seconds() -> float:
    """Return the CPU time that this process's finished children have used so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build_seconds(tree: Path, arch: str, name: str, threads: list[int]) -> float:
    """Return the CPU time of a search's build: every case, for each number of threads."""
    subject = Rocrand(tree, Settings())
    target = Target(arch, assumed_device(arch), subject.toolchain(arch, None))
    tunable = subject.candidates(name, target).tunable(Config(number, 256) for number in threads)
    with closing(Builder(1)) as builder:
        start = children_seconds()
        for candidate in tunable.values():
            builder.build(candidate.recipe).result()
        return children_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--arch", default="gfx942")
    parser.add_argument("--generators", nargs="+", default=list(GENERATORS))
    parser.add_argument(
        "--threads", nargs="+", type=int, default=[256], help="the block sizes to build"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        derived_tree = later_tree(arguments.rocrand_src, Path(folder))
        cache = Path(folder, cache_folder().name)
        cache.mkdir()
        # Keep the AMD toolchain that `rocrand-tune setup` downloaded.
        (cache / "amd").symlink_to(cache_folder() / "amd")
        os.environ["XDG_CACHE_HOME"] = folder
        old_total = new_total = 0.0
        for name in arguments.generators:
            old = build_seconds(arguments.rocrand_src, arguments.arch, name, arguments.threads)
            new = build_seconds(derived_tree, arguments.arch, name, arguments.threads)
            old_total += old
            new_total += new
            times = f"{old:.1f} s for 6.4.3, {new:.1f} s for the derived tree"
            print(f"{name}: {times}, a ratio of {new / old:.2f}", flush=True)
    print(f"all: {new_total / old_total:.2f}; the target is at most {TARGET_RATIO}")


if __name__ == "__main__":
    main()
