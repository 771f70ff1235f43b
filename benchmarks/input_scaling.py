"""Measure how the cost of reading results and merging headers grows with their size.

    python benchmarks/input_scaling.py

The inputs are synthetic. Each figure is the lowest CPU time of three runs, including the
compiler's.
"""

import json
import os
import resource
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pytest_rocrand_tune.headers.destination import Destination
from pytest_rocrand_tune.headers.selector import read_current_config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.results.store import load_results, scan_results, write_result
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.tuning.publish import publish
from pytest_rocrand_tune.tuning.written_files import WrittenFiles

XORWOW = GENERATORS["xorwow"]
CONFIGS = 150  # The default search space has about this many configs.
ARCHITECTURES = 9  # One of rocRAND's config headers lists this many architectures.
# A job is an input file and the action to time. Each function below that returns one writes its
# input at `scale` times the usual size.
Job = tuple[Path, Callable[[], object]]


def make_result(count: int) -> dict:
    cases = {case.name: {"ms": 0.061, "bytes": 2**27} for case in XORWOW.cases}
    entry = {"threads": 256, "status": "ok", "score": 0.488, "cases": cases}
    return {
        "format": 1,
        "generator": "xorwow",
        "arch": "gfx942",
        "kernels": "rocrand",
        "chosen": {"threads": 256, "blocks": 1},
        "configs": [{**entry, "blocks": blocks + 1} for blocks in range(count)],
    }


def read_results(folder: Path, scale: int) -> Job:
    path = folder / "xorwow_gfx942.json"
    write_result(path, make_result(CONFIGS * scale))
    return path, partial(load_results, path, GENERATORS)


def read_interrupted_cache(folder: Path, scale: int) -> Job:
    entries = {
        f"256,{blocks}": {"block_size_x": 256, "grid_size": blocks, "time": 0.4, "times": [0.4]}
        for blocks in range(1, CONFIGS * scale + 1)
    }
    path = folder / "xorwow_gfx942_cache.json"
    path.write_text(json.dumps({"kernel_name": "xorwow_wrapper", "cache": entries})[:-20])
    return path, partial(load_results, path, GENERATORS)


def make_header(folder: Path, scale: int) -> Path:
    publish([make_result(1)], Destination(GENERATORS, folder), None, WrittenFiles())
    path = folder / "xorwow_config.hpp"
    cases = "".join(f"case target_arch::a{n}: return 64;\n" for n in range(ARCHITECTURES * scale))
    path.write_text(path.read_text().replace("default:", f"{cases}default:"))
    return path


def read_header(folder: Path, scale: int) -> Job:
    return make_header(folder, scale), partial(read_current_config, folder, XORWOW, "gfx942")


def merge_and_compile_header(folder: Path, scale: int) -> Job:
    def run() -> None:
        results = [{**make_result(1), "arch": "gfx950"}]
        destination = Destination(GENERATORS, folder / "out", existing=folder)
        written = WrittenFiles()
        publish(results, destination, None, written)
        if written.errors:
            raise TuneError(written.errors[0])

    return make_header(folder, scale), run


def cpu_seconds() -> float:
    """Return the CPU time that this process and its children have used so far."""
    processes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, processes))


def milliseconds(action: Callable[[], object]) -> float:
    """Return the lowest CPU time of three runs of `action`."""
    times = []
    for _ in range(3):
        start = cpu_seconds()
        action()
        times.append(cpu_seconds() - start)
    return 1000 * min(times)


def print_scaling_table(scratch: Path) -> None:
    print("| job | usual size | 10 times | 100 times |\n|---|---|---|---|")
    for make_job in (read_results, read_interrupted_cache, read_header, merge_and_compile_header):
        cells = []
        for scale in (1, 10, 100):
            path, action = make_job(Path(tempfile.mkdtemp(dir=scratch)), scale)
            cells.append(f"{milliseconds(action):,.1f} ms ({path.stat().st_size / 1024:,.0f} KiB)")
        print(f"| {make_job.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)


def print_time_to_refuse(path: Path, description: str) -> None:
    duration = milliseconds(partial(scan_results, path, GENERATORS))
    message = scan_results(path, GENERATORS).errors[path].partition(" ")[2]
    print(f"{description} is refused in {duration:.0f} ms: {message}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_scaling_table(Path(scratch))
        path = Path(scratch, "bad.json")
        path.write_text("[" * 30 * 2**20)
        print_time_to_refuse(path, "a file of 30 MiB of nested brackets")
        os.truncate(path, 2**33)
        print_time_to_refuse(path, "a file of 8 GiB")


if __name__ == "__main__":
    main()
