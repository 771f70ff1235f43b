"""Renders report.html and summary.md, the reports of a tuning."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ...files import write_atomically
from ...model import formatting as text
from ...model.result import Result
from ...model.score import is_notable
from ...model.workload import size_name
from . import figures
from .baseline import compare_with_baseline
from .runs import group_runs, side_by_side
from .view import CheckTable, rejection_counts

_PAGE_HELPERS = {
    "figures": figures,
    "Grid": figures.Grid,
    "CheckTable": CheckTable,
    "is_notable": is_notable,
    "rejection_counts": rejection_counts,
}


def write_reports(
    results: Sequence[Result],
    folder: Path,
    notes: Sequence[str] = (),
    *,
    problems: Sequence[str] = (),
    baseline: Sequence[Result] = (),
) -> list[Path]:
    """Write report.html and summary.md, and return their paths.

    `baseline` holds the results of an earlier run to compare with. `problems` and `notes` concern
    the headers and the patch, which the results do not record.
    """
    runs = group_runs(results)
    context = {
        "runs": runs,
        "notes": notes,
        "problems": problems,
        "side_by_side": side_by_side(runs) if len(runs) > 1 else {},
        "baseline_rows": compare_with_baseline(baseline, results) if baseline else [],
        "has_gains": any(run.confidence for run in runs),
        "text": text,
        "size_name": size_name,
    }
    # Each environment escapes every value, so that no template can forget to.
    with figures.plot_style():
        page = environment(autoescape=True).get_template("report.html.j2")
        html = page.render({**context, **_PAGE_HELPERS})
    markdown = environment(finalize=text.markdown).get_template("summary.md.j2").render(context)
    files = {folder / "report.html": html, folder / "summary.md": markdown}
    for path, content in files.items():
        # JSON can hold half of a surrogate pair, which UTF-8 cannot encode.
        write_atomically(path, content.encode(errors="replace"))
    return list(files)


def environment(**escaping: Any) -> jinja2.Environment:
    """Return a Jinja environment for this package's templates, with the given escaping."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **escaping,
    )
