"""Holds a stored result against today's source and today's headers."""

from collections.abc import Mapping

from ....model.config import Config
from ....model.result import Result
from ....results.imported_choice import agrees
from ....results.plausible import valid_configs
from ...freshness import changes_on_disk
from ...subject import Subject

_NAMED_FILES = 3


def source_warning(result: Result, subject: Subject | None) -> str | None:
    """What is not known, or has changed, about the source that `result` was measured on."""
    if not result.get("sources"):
        return (
            "the result does not list the source files that it was measured on, so nothing shows "
            "that they are still the same"
        )
    if subject is None and result["kernels"] == "rocrand":
        return (
            "no rocRAND tree is given, so nothing shows that its source is the one that was "
            "measured. Name it with --rocrand-src"
        )
    names = changes_on_disk(result, subject)
    if not names:
        return None
    more = f" and {len(names) - _NAMED_FILES} more files" if names[_NAMED_FILES:] else ""
    return (
        f"the tree's source has changed since the result was measured, in "
        f"{', '.join(names[:_NAMED_FILES])}{more}. Tune again to be sure of the value"
    )


def reverts(result: Result, header: Mapping[str, int]) -> str | None:
    """Why the choice must not be written over `header`, the values that a header has now."""
    chosen = result["chosen"]
    if chosen and chosen == result.get("incumbent") and not agrees(chosen, header):
        return (
            f"the result only kept {Config.from_dict(chosen)}, and the header now has "
            f"{_describe(header)}. Tune again on that header"
        )
    return None


def incumbent_warning(result: Result, header: Mapping[str, int]) -> str | None:
    """Why the choice is not known to beat `header`, which it will replace."""
    incumbent = result.get("incumbent")
    if agrees(result["chosen"] or {}, header) or (incumbent and agrees(incumbent, header)):
        return None
    if incumbent:
        return (
            f"the choice was compared with {Config.from_dict(incumbent)}, but the header now has "
            f"{_describe(header)}"
        )
    if not any(agrees(config.as_dict(), header) for config in valid_configs(result)):
        return (
            f"the result has no time for the header's {_describe(header)}, so nothing shows that "
            "the choice is faster"
        )
    return None


def _describe(header: Mapping[str, int]) -> str:
    added = "".join(f" {k}={v}" for k, v in header.items() if k not in ("threads", "blocks"))
    return f"{header.get('threads', 'default')} x {header.get('blocks', 'default')}{added}"
