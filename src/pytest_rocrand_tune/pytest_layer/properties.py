"""What an item adds to its entry in a JUnit file."""

from collections.abc import Iterator

from ..model.config import Config
from ..model.workload import size_name
from ..modes.outcome import Outcome
from .benchmarks import measurement


def properties_of(outcome: Outcome, case: str) -> Iterator[tuple[str, str]]:
    if measured := measurement(outcome, case):
        yield "config", str(Config.from_dict(measured["info"]["config"]))
        yield "GB/s", f"{measured['info']['GB/s']:.4g}"
    if not (comparison := outcome.get("comparison")):
        return
    yield "changed", "yes" if comparison["is_changed"] else "no"
    if speeds := [x for x in comparison["speeds"] if x["case"] == case]:
        yield "ratio", f"{min(x['ratio'] for x in speeds):.4f}"
    for x in speeds:
        name = ", ".join(filter(None, (f"ratio at {size_name(x['bytes'])}", x["ordering"])))
        verdict = x["verdict"] + (", unclear" if x["is_unclear"] else "")
        yield name, f"{x['ratio']:.4f} ({x['low']:.4f} to {x['high']:.4f}): {verdict}"
