"""Writes comparison.md and comparison.html, the reports of a --compare-to run."""

from contextlib import suppress
from pathlib import Path

from ..files import write_atomically
from ..model import formatting as text
from . import verdict
from .review import Review

_MARKDOWN = "comparison.md"
_PAGE = "comparison.html"


def write_comparison(review: Review, folder: Path) -> list[Path]:
    """Write both reports, and return their paths."""
    # matplotlib is slow to import, and the other modes load this module too.
    from .report import figures, ratios
    from .report.write import environment

    context = {
        "review": review,
        "heading": verdict.heading(review),
        "answers": verdict.answers(review),
        "next_step": verdict.next_step(review),
        "long_lists": verdict.long_lists(review),
        "text": text,
    }
    markdown = environment(finalize=text.markdown).get_template(f"{_MARKDOWN}.j2").render(context)
    with figures.plot_style():
        page = environment(autoescape=True).get_template(f"{_PAGE}.j2")
        html = page.render(context, figures=figures, plot_ratios=ratios.plot_ratios)
    for name, content in ((_MARKDOWN, markdown), (_PAGE, html)):
        write_atomically(folder / name, content.encode(errors="replace"))
    return [folder / _MARKDOWN, folder / _PAGE]


def remove_comparison(folder: Path) -> None:
    """Delete the reports of an earlier comparison, if there are any."""
    for name in (_MARKDOWN, _PAGE):
        with suppress(OSError):  # check_output_folder reports a folder that cannot be changed.
            (folder / name).unlink()
