"""The times of bundled_speed.py as Markdown tables, compared with the targets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from bundled_speed_baselines import CURAND_TYPES

from pytest_rocrand_tune.model.workload import size_name

KIB, MIB = 2**10, 2**20
SIZES = (16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB, 128 * MIB, 1024 * MIB)
MAIN_SIZE = 128 * MIB
# The bundled kernels must reach these speed-ups.
EACH_OVER_CURAND = 1.0
MEAN_OVER_CURAND = 1.9
EACH_OVER_ROCRAND = 1.0
SHARE_OF_MEMSET = 0.9


@dataclass(frozen=True)
class Measured:
    """The times of one generator in microseconds. Each field is keyed by the contender's name."""

    configs: dict[str, str]
    calls: dict[str, dict[int, dict[str, float]]]  # The inner keys are the size and the case.
    first_value: dict[str, float]

    def speed_ups(self, baseline: str, size: int) -> dict[str, float]:
        """Return the bundled kernel's speed-up over `baseline` in each case that both have."""
        bundled = self.calls["bundled"][size]
        return {case: time / bundled[case] for case, time in self.calls[baseline][size].items()}

    def speed_up(self, baseline: str, size: int) -> float:
        return geometric_mean(self.speed_ups(baseline, size).values())


def report(results: dict[str, Measured]) -> bool:
    """Print the tables, and return whether every target is met."""
    for baseline in ("cuRAND", "rocRAND"):
        shared = {name: times for name, times in results.items() if baseline in times.calls}
        if shared:
            header = [f"over {baseline}", "config", *map(size_name, SIZES), "first value"]
            _print_table(header, _speed_ups(shared, baseline))
            header = [f"cases that lose to {baseline}", "at", "speed-up"]
            _print_table(header, _losses(shared, baseline))
    targets = list(_targets(results))
    rows = [
        [label, f"{speed_up:.3f}", f"{target}", "met" if speed_up >= target else "missed"]
        for label, speed_up, target in targets
    ]
    _print_table(["comparison", "speed-up", "target", ""], rows)
    return all(speed_up >= target for _, speed_up, target in targets)


def _speed_ups(results: dict[str, Measured], baseline: str) -> Iterator[list[str]]:
    """Yield a row of speed-ups for each generator, and a last row with their geometric means."""
    rows = []
    for name, measured in results.items():
        first_value = measured.first_value[baseline] / measured.first_value["bundled"]
        rows.append([*(measured.speed_up(baseline, size) for size in SIZES), first_value])
        yield [name, measured.configs["bundled"], *(f"{ratio:.2f}" for ratio in rows[-1])]
    yield ["all", "", *(f"{geometric_mean(column):.2f}" for column in zip(*rows, strict=True))]


def _losses(results: dict[str, Measured], baseline: str) -> Iterator[list[str]]:
    """Yield a row for each generator and size at which some case is slower than `baseline`."""
    for name, measured in results.items():
        for size in SIZES:
            speed_ups = measured.speed_ups(baseline, size)
            losses = [f"{case} {ratio:.2f}" for case, ratio in speed_ups.items() if ratio < 1]
            if losses:
                yield [name, size_name(size), ", ".join(losses)]


def _targets(results: dict[str, Measured]) -> Iterator[tuple[str, float, float]]:
    """Yield the label, the measured speed-up and the required speed-up of each target."""
    for name in CURAND_TYPES:
        if name in results:
            worst = min(results[name].speed_up("cuRAND", size) for size in SIZES)
            yield f"{name} over cuRAND, at its worst size", worst, EACH_OVER_CURAND
    at_size = f"at {size_name(MAIN_SIZE)}"
    if CURAND_TYPES.keys() <= results.keys():
        mean = geometric_mean(results[name].speed_up("cuRAND", MAIN_SIZE) for name in CURAND_TYPES)
        yield f"the mean over cuRAND's five generators {at_size}", mean, MEAN_OVER_CURAND
    for name, measured in results.items():
        if "rocRAND" in measured.calls:
            speed_up = measured.speed_up("rocRAND", MAIN_SIZE)
            yield f"{name} over rocRAND {at_size}", speed_up, EACH_OVER_ROCRAND
    share = max(measured.speed_up("cudaMemset", MAIN_SIZE) for measured in results.values())
    yield f"the fastest uint32-uniform over cudaMemset {at_size}", share, SHARE_OF_MEMSET


def _print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()
