"""Asks every plugin for its generators, one plugin at a time, so that a fault names its file."""

import inspect
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import pytest

from ..model.errors import TuneError
from ..model.generator import Generator
from ..subjects.declared import check_clashes, checked

_HOOK = "pytest_rocrand_tune_generators"
_PACKAGE = Path(__file__).resolve().parents[1]


def declared_generators(config: pytest.Config) -> list[Generator]:
    """Ours come first."""
    manager = config.pluginmanager
    generators: list[Generator] = []
    implementations = getattr(config.hook, _HOOK).get_hookimpls()
    for implementation in implementations:
        file = Path(inspect.getfile(inspect.unwrap(implementation.function))).resolve()
        is_ours = file.parent == _PACKAGE
        others = [x.plugin for x in implementations if x is not implementation]
        try:
            answers = manager.subset_hook_caller(_HOOK, others)(config=config)
            found = [x for answer in answers for x in _listed(answer)]
            generators += [cast("Generator", x) if is_ours else checked(x, file) for x in found]
        except TuneError as error:
            raise TuneError(f"{file}: {error}") from error
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f":{x.lineno}" for x in frames if Path(x.filename).resolve() == file]
            where = "".join([str(file), *lines[-1:]])
            raise TuneError(f"{where}: {_HOOK} raised {type(error).__name__}: {error}") from error
    generators.sort(key=lambda generator: generator.declared_in is not None)
    check_clashes(generators)
    return generators


def _listed(answer: object) -> Iterable[object]:
    return answer if isinstance(answer, Iterable) and not isinstance(answer, str) else [answer]
