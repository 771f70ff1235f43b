"""Rendering comparison.md and comparison.html."""

from contextlib import suppress
from pathlib import Path

from ...files import write_atomically
from ...model.workload import size_name
from ..report import text
from .view import Review, file_names, verdict_of

_MARKDOWN, _PAGE = "comparison.md", "comparison.html"
_MOST_ROWS = 100  # a comment on GitHub holds 65,536 characters


def write_comparison(review: Review, folder: Path) -> list[Path]:
    # matplotlib is slow to import, and the other modes load this module too.
    from ..report import figures
    from ..report.write import environment
    from . import plot

    context = {
        "review": review,
        "text": text,
        "size_name": size_name,
        "file_names": file_names,
        "verdict_of": verdict_of,
        "most_rows": _MOST_ROWS,
        "devices": text.distinct(x["device"] for x in review.comparisons.values()),
    }
    markdown = environment(finalize=text.markdown).get_template(f"{_MARKDOWN}.j2").render(context)
    with figures.plot_style():
        page = environment(autoescape=True).get_template(f"{_PAGE}.j2")
        html = page.render({**context, "figures": figures, "plot": plot})
    for name, content in ((_MARKDOWN, markdown), (_PAGE, html)):
        write_atomically(folder / name, content.encode(errors="replace"))
    return [folder / _MARKDOWN, folder / _PAGE]


def remove_comparison(folder: Path) -> None:
    for name in (_MARKDOWN, _PAGE):
        with suppress(OSError):  # the check of the folder says what is wrong with it
            (folder / name).unlink()
