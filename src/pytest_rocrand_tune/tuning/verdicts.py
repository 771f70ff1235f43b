"""Failed checks in words, with a command that repeats them."""

import shlex
from collections.abc import Sequence

from ..catalogue import Case, Generator
from ..config import Config
from ..plan import Plan
from ..results.model import Check


def failed(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check["verdict"] == "fail"]


def short_reason(case: Case, checks: Sequence[Check]) -> str:
    found = ", and ".join(f"the {x['name']} check ({x['seen']})" for x in failed(checks))
    return f"{case.name} failed {found}"


def full_report(
    plan: Plan, generator: Generator, case: Case, config: Config, checks: Sequence[Check]
) -> str:
    names = ", ".join(check["name"] for check in failed(checks))
    subject = f"{generator.name}-{case.name} at {config}, seed {plan.settings.seed}"
    lines = [f"wrong output ({names}): {subject}"]
    for check in failed(checks):
        lines += [
            f"  check:    {check['name']}",
            f"  seen:     {check['seen']}",
            f"  expected: {check['expected']}",
        ]
    return "\n".join(lines)


def repeat_command(plan: Plan, generator: Generator, cases: Sequence[Case], config: Config) -> str:
    """It selects the same cases, because each takes up the sequence where the last one left it."""
    settings = plan.settings
    selection = ["-m", generator.name]
    if len(cases) < len(generator.cases):
        selection = ["-k", " or ".join(f"{generator.name}-{case.name}" for case in cases)]
    options = {
        "--arch": plan.device.arch,
        "--rocrand-src": plan.sources.tree,
        "--tune-kernels": settings.kernels,
        "--tune-compiler": settings.compiler,
        "--tune-device": settings.device,
        "--tune-timeout": settings.timeout,
        "--tune-size": settings.size,
        "--tune-threads": config.threads,
        "--tune-blocks": config.blocks,
        "--tune-seed": settings.seed,
    }
    words = [f"{flag}={value}" for flag, value in options.items() if value is not None]
    words += [f"--tune-param={name}={value}" for name, value in config.parameters]
    words += ["--tune-ignore-limits"] * bool(generator.broken_limit(config))
    return shlex.join(["pytest", "--validate-only", *selection, *words])
