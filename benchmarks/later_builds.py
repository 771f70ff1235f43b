"""What a build costs for rocRAND's 7.2 interface, over the same build for 6.4.3.

    python benchmarks/later_builds.py --rocrand-src=DIR --arch=gfx942

DIR is rocRAND 6.4.3, from which tests/support/later_tree.py derives the other tree. The cost is
the CPU time of the compilers, from an empty build cache. No GPU is needed.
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

TARGET = 1.5


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build_seconds(tree: Path, arch: str, name: str, threads: list[int]) -> float:
    """Of a search's build: every case, for each number of threads."""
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
    parser.add_argument("--threads", nargs="+", type=int, default=[256], help="in one build")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trees = (arguments.rocrand_src, later_tree(arguments.rocrand_src, Path(folder)))
        cache = Path(folder, cache_folder().name)
        cache.mkdir()
        (cache / "amd").symlink_to(cache_folder() / "amd")  # what `rocrand-tune setup` fetched
        os.environ["XDG_CACHE_HOME"] = folder
        totals = [0.0, 0.0]
        for name in arguments.generators:
            old, new = (build_seconds(x, arguments.arch, name, arguments.threads) for x in trees)
            totals = [totals[0] + old, totals[1] + new]
            print(
                f"{name}: {old:.1f} s for 6.4.3, {new:.1f} s for 7.2: {new / old:.2f}", flush=True
            )
    print(f"all: {totals[1] / totals[0]:.2f}; the target is at most {TARGET}")


if __name__ == "__main__":
    main()
