"""Collects our items, and no others, under ids that are the same in every folder."""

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


class _Items(pytest.Module):
    def _getobj(self) -> ModuleType:
        return items

    def funcnamefilter(self, name: str) -> bool:
        return name == items.test_generator.__name__  # whatever python_functions says


class Collection:
    def __init__(self, generators: Registry) -> None:
        self._generators = generators
        self._named: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        for kind, names in (
            ("generator", self._generators),
            ("type", TYPES),
            ("distribution", DISTRIBUTIONS),
        ):
            for name in names:
                config.addinivalue_line("markers", f"{name}: the items of this {kind}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Node ids are taken as a selection; pytest would look for a file of their name."""
        config = session.config
        self._named = [arg for arg in config.args if arg.startswith(f"{MODULE_ID}::")]
        paths = [arg for arg in config.args if arg not in self._named and arg != MODULE_ID]
        config.args[:] = paths or [str(config.invocation_params.dir)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if not isinstance(collector, pytest.Session):
            return None
        path = Path(items.__file__)
        module = _Items.from_parent(collector, path=path, name=MODULE_ID, nodeid=MODULE_ID)
        return pytest.CollectReport(collector.nodeid, "passed", None, [module])

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        for item in items:
            generator, case = split_id(item.nodeid)
            item.extra_keyword_matches.update(
                f"{x}-{case}" for x in self._generators[generator].aliases
            )
        if self._named:
            for name in self._named:
                if not any(item.nodeid.startswith(name) for item in items):
                    raise pytest.UsageError(f"there is no item {name}; --collect-only lists them.")
            items[:] = [item for item in items if item.nodeid.startswith(tuple(self._named))]
        yield

    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter", exitstatus: int
    ) -> None:
        if exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            terminalreporter.write_line(
                f"No item is selected. This run's generators are {', '.join(self._generators)}. "
                "--collect-only lists the items. To add those of a conftest.py in a folder "
                "below this one, give that folder as an argument."
            )


_WORD = re.compile(r"[\w-]+")


def check_selection(
    config: pytest.Config, generators: Registry, withheld: Mapping[str, str]
) -> list[str]:
    """Notes for the header. A selection that can only be empty raises TuneError instead."""
    named = [x.partition("[")[2] for x in config.args if x.startswith(f"{MODULE_ID}::")]
    available = [MODULE_ID, "test_generator", *(case.name for case in CASES)]
    available += [name for x in generators.values() for name in (x.name, *x.aliases)]
    notes = []
    for text in (config.option.keyword, config.option.markexpr, " or ".join(named)):
        words = _WORD.findall(text.lower())
        wanted = [x for x in words[: words.index("not") if "not" in words else None] if x != "or"]
        reasons = [_reason(word.partition("-")[0], available, withheld) for word in wanted]
        found = list(dict.fromkeys(filter(None, reasons)))
        if found and ("or" not in words or (all(reasons) and "not" not in words)):
            raise TuneError(found[0])
        notes += [f"note: {reason}" for reason in found]
    return notes


def _reason(word: str, available: Sequence[str], withheld: Mapping[str, str]) -> str | None:
    if len(word) < 3 or word == "and" or any(word in name for name in available):
        return None
    names = [name for name in withheld if word in name]
    return f"{', '.join(names)}: {withheld[names[0]]}" if names else None
