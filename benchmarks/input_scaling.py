"""How the cost of reading and merging grows with the input: `python benchmarks/input_scaling.py`.

The inputs are synthetic. Each figure is the least CPU time of three runs, compiler included.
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
from pytest_rocrand_tune.tuning.written import WrittenFiles

XORWOW = GENERATORS["xorwow"]
CONFIGS = 150  # about the default space
CASES = 9  # architectures in one of rocRAND's headers
Job = tuple[Path, Callable[[], object]]


def result(count: int) -> dict:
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
    write_result(path, result(CONFIGS * scale))
    return path, partial(load_results, path, GENERATORS)


def read_interrupted_cache(folder: Path, scale: int) -> Job:
    entries = {
        f"256,{blocks}": {"block_size_x": 256, "grid_size": blocks, "time": 0.4, "times": [0.4]}
        for blocks in range(1, CONFIGS * scale + 1)
    }
    path = folder / "xorwow_gfx942_cache.json"
    path.write_text(json.dumps({"kernel_name": "xorwow_wrapper", "cache": entries})[:-20])
    return path, partial(load_results, path, GENERATORS)


def header(folder: Path, scale: int) -> Path:
    publish([result(1)], Destination(GENERATORS, folder), None, WrittenFiles())
    path = folder / "xorwow_config.hpp"
    cases = "".join(f"case target_arch::a{n}: return 64;\n" for n in range(CASES * scale))
    path.write_text(path.read_text().replace("default:", f"{cases}default:"))
    return path


def read_header(folder: Path, scale: int) -> Job:
    return header(folder, scale), partial(read_current_config, folder, XORWOW, "gfx942")


def merge_and_compile_header(folder: Path, scale: int) -> Job:
    def run() -> None:
        results = [{**result(1), "arch": "gfx950"}]
        to = Destination(GENERATORS, folder / "out", existing=folder)
        publish(results, to, None, done := WrittenFiles())
        if done.errors:
            raise TuneError(done.errors[0])

    return header(folder, scale), run


def cpu_seconds() -> float:
    who = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, who))


def milliseconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = cpu_seconds()
        action()
        times.append(cpu_seconds() - start)
    return 1000 * min(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print("| job | usual size | 10 times | 100 times |\n|---|---|---|---|")
        for prepare in (
            read_results,
            read_interrupted_cache,
            read_header,
            merge_and_compile_header,
        ):
            cells = []
            for scale in (1, 10, 100):
                path, action = prepare(Path(tempfile.mkdtemp(dir=scratch)), scale)
                cells.append(
                    f"{milliseconds(action):,.1f} ms ({path.stat().st_size / 1024:,.0f} KiB)"
                )
            print(f"| {prepare.__name__.replace('_', ' ')} | {' | '.join(cells)} |", flush=True)

        path = Path(scratch, "bad.json")
        path.write_text("[" * 30 * 2**20)
        for fault in ("30 MiB of nested brackets", "a file of 8 GiB"):
            time = milliseconds(partial(scan_results, path, GENERATORS))
            message = scan_results(path, GENERATORS).errors[path].partition(" ")[2]
            print(f"{fault}: {time:.0f} ms to say: {message}")
            os.truncate(path, 2**33)


if __name__ == "__main__":
    main()
