"""Failed checks in words, with a command that repeats them."""

import shlex
from collections.abc import Sequence

from ..model.config import Config
from ..model.generator import Generator
from ..model.result import Check
from ..model.workload import Case
from .plan import Plan


def failed(checks: Sequence[Check]) -> list[Check]:
    return [check for check in checks if check["verdict"] == "fail"]


def short_reason(case: Case, checks: Sequence[Check]) -> str:
    found = ", and ".join(f"the {x['name']} check ({x['seen']})" for x in failed(checks))
    return f"{case.name} failed {found}"


def full_report(item: str, checks: Sequence[Check]) -> str:
    names = ", ".join(check["name"] for check in failed(checks))
    lines = [f"wrong output ({names}): {item}"]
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
        selection += ["-k", " or ".join(f"{generator.name}-{case.name}" for case in cases)]
    options = {
        "--arch": plan.device.arch,
        **plan.subject.options,
        "--tune-compiler": settings.compiler,
        "--tune-device": settings.device,
        "--tune-timeout": settings.timeout,
        "--tune-size": ",".join(map(str, settings.size)) or None,
        "--tune-lambda": settings.poisson_lambda,
        "--tune-effort": "full" if settings.effort == "full" else None,
        "--tune-allow-change": ",".join(settings.allow_change) or None,
        "--tune-threads": config.threads,
        "--tune-blocks": config.blocks,
        "--tune-seed": settings.seed,
    }
    words = [f"{flag}={value}" for flag, value in options.items() if value is not None]
    words += [f"--tune-param={name}={value}" for name, value in config.parameters]
    if generator.quasi:
        words.append("--tune-quasi")
    if generator.broken_limit(config):
        words.append("--tune-ignore-limits")
    return shlex.join(["pytest", "--validate-only", *selection, *words])
