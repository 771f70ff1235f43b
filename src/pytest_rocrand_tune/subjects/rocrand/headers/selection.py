"""Picks the results that may give a header value, and says why the others may not."""

from collections.abc import Sequence
from pathlib import Path

from ....model.config import Config
from ....model.errors import TuneError
from ....model.generator import Registry
from ....model.result import Result
from ....results.plausible import why_not_measured
from ....results.reconcile import is_usable, why_unusable
from .merge import Choice, choice_of
from .messages import Messages
from .target import check_target


def select(
    results: Sequence[Result],
    generators: Registry,
    notes: Messages,
    errors: Messages,
    *,
    existing: Path | None,
    tree: Path | None,
    in_place: bool,
) -> list[Choice]:
    groups: dict[tuple[str, str], list[Choice]] = {}
    for result in results:
        name, where = result["generator"], f" on {result['arch']}"
        if not is_usable(result):
            notes.add("No header value for ", name, f"{where}: {why_unusable(result)}")
            continue
        try:
            choice = choice_of(result, generators)
            if reason := why_not_measured(result, Config.from_dict(result["chosen"] or {})):
                raise TuneError(f"{reason}.")
            check_target(
                choice.kernels, choice.arch, existing=existing, tree=tree, in_place=in_place
            )
            groups.setdefault((name, choice.arch), []).append(choice)
        except TuneError as error:
            errors.add("No header value for ", name, f"{where}: {error}")

    own = {name for (name, _), group in groups.items() if group[0].kernels == "rocrand"}
    choices = []
    for (name, arch), (first, *others) in sorted(groups.items()):
        if any((c.values, c.kernels) != (first.values, first.kernels) for c in others):
            errors.add("No header value for ", name, f" on {arch}: its results disagree.")
        elif first.kernels == "bundled" and name in own:
            why = "one header cannot hold values for both the bundled kernels and rocRAND's."
            errors.add("No header value for ", name, f" on {arch}: {why}")
        else:
            choices.append(first)
    return choices
