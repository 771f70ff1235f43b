"""Collects this plugin's items and no others, with ids that are the same in every folder."""

import re
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

import pytest

from ..model.errors import TuneError
from ..model.generator import Registry
from ..model.workload import CASES, DISTRIBUTIONS, TYPES
from . import items
from .items import MODULE_ID, split_id

_WORD = re.compile(r"[\w-]+")


class _ItemsModule(pytest.Module):
    """The collector of `items.py`, which is already imported as part of the package."""

    def _getobj(self) -> ModuleType:
        return items

    def funcnamefilter(self, name: str) -> bool:
        return name == items.test_generator.__name__  # Ignore the project's python_functions.


class Collection:
    """The hooks that replace pytest's collection of test files."""

    def __init__(self, generators: Registry) -> None:
        self._generators = generators
        self._requested_ids: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        """Register a marker for each generator, output type and distribution."""
        for kind, names in (
            ("generator", self._generators),
            ("type", TYPES),
            ("distribution", DISTRIBUTIONS),
        ):
            for name in names:
                config.addinivalue_line("markers", f"{name}: the items of this {kind}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Take item ids out of the arguments, since pytest would look for a file of that name."""
        config = session.config
        self._requested_ids = _item_ids(config.args)
        paths = [arg for arg in config.args if arg not in (*self._requested_ids, MODULE_ID)]
        config.args[:] = paths or [str(config.invocation_params.dir)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        """Make `items.py` the session's only module."""
        if not isinstance(collector, pytest.Session):
            return None
        path = Path(items.__file__)
        module = _ItemsModule.from_parent(collector, path=path, name=MODULE_ID, nodeid=MODULE_ID)
        return pytest.CollectReport(collector.nodeid, "passed", None, [module])

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Let -k match a generator's aliases, and keep only the items requested by id."""
        for item in items:
            generator, case = split_id(item.nodeid)
            aliases = self._generators[generator].aliases
            item.extra_keyword_matches.update(f"{alias}-{case}" for alias in aliases)
        for requested in self._requested_ids:
            if not any(item.nodeid.startswith(requested) for item in items):
                raise pytest.UsageError(
                    f"there is no item {requested}. List the items with --collect-only."
                )
        if self._requested_ids:
            items[:] = [
                item for item in items if item.nodeid.startswith(tuple(self._requested_ids))
            ]
        yield

    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter", exitstatus: int
    ) -> None:
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            terminalreporter.write_line(
                f"No item is selected. This run's generators are {', '.join(self._generators)}. "
                "List the items with --collect-only. If a conftest.py in a subfolder declares "
                "your generator, give that folder as an argument."
            )


def check_selection(
    config: pytest.Config, generators: Registry, excluded_generators: Mapping[str, str]
) -> list[str]:
    """Return a note for each generator that -k, -m or an id asks for but this run does not have.

    `withheld` gives the reason for each such generator. If nothing else can match, this raises
    TuneError with that reason instead.
    """
    id_parameters = [item_id.partition("[")[2] for item_id in _item_ids(config.args)]
    available = [MODULE_ID, "test_generator", *(case.name for case in CASES)]
    for generator in generators.values():
        available += [generator.name, *generator.aliases]
    notes = []
    for expression in (config.option.keyword, config.option.markexpr, " or ".join(id_parameters)):
        words = _WORD.findall(expression.lower())
        before_negation = words[: words.index("not")] if "not" in words else words
        wanted = [word.partition("-")[0] for word in before_negation if word != "or"]
        reason_by_word = {
            word: _why_withheld(word, available, excluded_generators) for word in wanted
        }
        reasons = list(dict.fromkeys(filter(None, reason_by_word.values())))
        has_alternative = "or" in words and ("not" in words or not all(reason_by_word.values()))
        if reasons and not has_alternative:
            raise TuneError(reasons[0])
        notes += [f"note: {reason}" for reason in reasons]
    return notes


def _item_ids(args: Sequence[str]) -> list[str]:
    return [arg for arg in args if arg.startswith(f"{MODULE_ID}::")]


def _why_withheld(
    word: str, available: Sequence[str], excluded_generators: Mapping[str, str]
) -> str | None:
    """Return why `word` selects nothing, if it matches only generators that are withheld."""
    if len(word) < 3 or word == "and" or any(word in name for name in available):
        return None
    names = [name for name in excluded_generators if word in name]
    return f"{', '.join(names)}: {excluded_generators[names[0]]}" if names else None
