"""The comments in which a header that we wrote says where its values come from."""

import re
from collections.abc import Sequence

from ....model.result import Kernels
from ....model.text import Text
from .choice import Choice
from .source import newline_at

KERNELS_LINE: dict[Kernels, str] = {
    "rocrand": "// Kernels measured: rocRAND's own.",
    "bundled": "// Kernels measured: the bundled ones, not rocRAND's. Keep this out of its source.",
}
_KERNELS = re.compile(
    r"(// Kernels measured: (rocRAND|the bundled)[^\r\n]*)"
    r"(?:(?:\r\n?|\n)// Not validated: ([^\r\n]*))?"
)


def kernels_of(text: Text) -> Kernels | None:
    """Whose kernels the header's values are for, if it says so or carries rocRAND's notice."""
    if match := _KERNELS.search(text.content):
        return "rocrand" if match[2] == "rocRAND" else "bundled"
    return "rocrand" if "Advanced Micro Devices" in text.content else None


def case_comment(text: Text, choice: Choice) -> str:
    """For a new case in someone else's header, if a reader would take it for what it is not."""
    if choice.for_rocrand or _KERNELS.search(text.content):
        return ""
    whose = "rocRAND's" if choice.kernels == "rocrand" else "the bundled"
    return f"for reading only; measured with {whose} kernels"


def mark_unvalidated(text: Text, choices: Sequence[Choice]) -> Text:
    """Bring the list of architectures that were not validated up to date, in our own headers."""
    match = _KERNELS.search(text.content)
    if not match:
        return text
    archs = set(re.findall(r"\w+", match[3] or "")) - {choice.arch for choice in choices}
    archs |= {choice.arch for choice in choices if not choice.validated}
    lines = match[1]
    if archs:
        lines += f"{newline_at(text.content, match.start())}// Not validated: "
        lines += ", ".join(sorted(archs))
    return Text(text.path, text.content[: match.start()] + lines + text.content[match.end() :])
