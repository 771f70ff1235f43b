"""The yardstick's times as Markdown, held against its targets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from yardstick_rivals import CURAND_TYPES

from pytest_rocrand_tune.model.workload import size_name

KIB, MIB = 2**10, 2**20
SIZES = (16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB, 128 * MIB, 1024 * MIB)
MAIN_SIZE = 128 * MIB
EACH_OVER_CURAND, MEAN_OVER_CURAND, EACH_OVER_ROCRAND, SHARE_OF_MEMSET = 1.0, 1.9, 1.0, 0.9


@dataclass(frozen=True)
class Measured:
    """One generator. Each field is by contender."""

    configs: dict[str, str]
    calls: dict[str, dict[int, dict[str, float]]]  # microseconds, by size and case
    first_value: dict[str, float]  # microseconds

    def speed_ups(self, rival: str, size: int) -> dict[str, float]:
        ours = self.calls["bundled"][size]
        return {case: time / ours[case] for case, time in self.calls[rival][size].items()}

    def speed_up(self, rival: str, size: int) -> float:
        return geometric_mean(self.speed_ups(rival, size).values())


def report(results: dict[str, Measured]) -> bool:
    """Says whether every target was met."""
    for rival in ("cuRAND", "rocRAND"):
        if shared := {name: x for name, x in results.items() if rival in x.calls}:
            header = [f"over {rival}", "config", *map(size_name, SIZES), "first value"]
            _print_table(header, _speed_ups(shared, rival))
            _print_table([f"cases that lose to {rival}", "at", "speed-up"], _losses(shared, rival))
    targets = list(_targets(results))
    _print_table(
        ["comparison", "speed-up", "target", ""],
        (
            [x, f"{got:.3f}", f"{least}", "met" if got >= least else "missed"]
            for x, got, least in targets
        ),
    )
    return all(got >= least for _, got, least in targets)


def _speed_ups(results: dict[str, Measured], rival: str) -> Iterator[list[str]]:
    rows = []
    for name, x in results.items():
        first = x.first_value[rival] / x.first_value["bundled"]
        rows.append([*(x.speed_up(rival, size) for size in SIZES), first])
        yield [name, x.configs["bundled"], *(f"{ratio:.2f}" for ratio in rows[-1])]
    yield ["all", "", *(f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))]


def _losses(results: dict[str, Measured], rival: str) -> Iterator[list[str]]:
    for name, measured in results.items():
        for size in SIZES:
            lost = {k: x for k, x in measured.speed_ups(rival, size).items() if x < 1}
            if lost:
                yield [name, size_name(size), ", ".join(f"{k} {x:.2f}" for k, x in lost.items())]


def _targets(results: dict[str, Measured]) -> Iterator[tuple[str, float, float]]:
    for name in (x for x in CURAND_TYPES if x in results):
        worst = min(results[name].speed_up("cuRAND", size) for size in SIZES)
        yield f"{name} over cuRAND, at its worst size", worst, EACH_OVER_CURAND
    at = f"at {size_name(MAIN_SIZE)}"
    if CURAND_TYPES.keys() <= results.keys():
        mean = geometric_mean(results[x].speed_up("cuRAND", MAIN_SIZE) for x in CURAND_TYPES)
        yield f"the five over cuRAND {at}", mean, MEAN_OVER_CURAND
    for name, x in results.items():
        if "rocRAND" in x.calls:
            yield f"{name} over rocRAND {at}", x.speed_up("rocRAND", MAIN_SIZE), EACH_OVER_ROCRAND
    share = max(x.speed_up("cudaMemset", MAIN_SIZE) for x in results.values())
    yield f"the fastest uint32-uniform over cudaMemset {at}", share, SHARE_OF_MEMSET


def _print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()
