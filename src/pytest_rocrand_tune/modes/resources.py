"""What the compiler reported of a generator's variants."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import cast

from ..model.config import Config
from ..model.result import KernelResources
from ..platforms.resources import parse_resources, worst_of
from .outcome import Outcome
from .scheduler import Steps
from .variants import Variants


def resources_of(variants: Variants, configs: Iterable[Config]) -> list[KernelResources]:
    """One for each variant of these configs, which are built. Empty on the CPU."""
    found = []
    for values, config in {_variant(variants, x): x for x in sorted(configs)}.items():
        if (build := variants.build(config)).exception():
            continue
        kernels = parse_resources(build.result().output.read_text())
        # A library may hold several numbers of threads, and has kernels that only seed.
        own = [x for name, x in kernels.items() if f"Lj{config.threads}E" in name]
        if worst := worst_of(own or kernels.values()):
            found.append(cast("KernelResources", {"variant": dict(values), **asdict(worst)}))
    return found


def with_resources(tuning: Steps[Outcome], variants: Variants) -> Steps[Outcome]:
    """Adds them to the result, and warns of a choice that spills."""
    outcome = yield from tuning
    if not (result := outcome["result"]):
        return outcome
    configs = [Config.from_dict(entry) for entry in result["configs"]]
    yield [variants.build(config) for config in configs]
    if resources := resources_of(variants, configs):
        result["resources"] = resources
    chosen = [Config.from_dict(result["chosen"])] if result["chosen"] else []
    for found in resources_of(variants, chosen):
        if found["spilled_bytes"]:
            result["warnings"].append(
                f"{result['generator']}: at {chosen[0]} a kernel spills {found['spilled_bytes']} "
                "bytes of registers a thread, so its speed may change much with the compiler."
            )
    return outcome


def _variant(variants: Variants, config: Config) -> tuple[tuple[str, int], ...]:
    values = config.as_dict().items()
    return tuple(x for x in values if x[0] != "blocks" or not variants.shares_builds)
