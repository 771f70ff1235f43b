"""Gathers the generators that plugins and conftest.py files declare through the hook."""

import inspect
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import pytest

from ..model.errors import TuneError
from ..model.generator import Generator
from ..subjects.declared import check_clashes, validate_declaration

_HOOK = "pytest_rocrand_tune_generators"
_PACKAGE_FOLDER = Path(__file__).resolve().parents[1]


def declared_generators(config: pytest.Config) -> list[Generator]:
    """Return all declared generators, with the built-in ones first.

    Each implementation of the hook is called alone, so that an error can name its file.
    """
    generators: list[Generator] = []
    implementations = getattr(config.hook, _HOOK).get_hookimpls()
    for implementation in implementations:
        file = Path(inspect.getfile(inspect.unwrap(implementation.function))).resolve()
        other_plugins = [other.plugin for other in implementations if other is not implementation]
        try:
            declared = _call_hook_without(other_plugins, config)
            if file.parent == _PACKAGE_FOLDER:
                generators += cast("list[Generator]", declared)
            else:
                generators += [validate_declaration(declaration, file) for declaration in declared]
        except TuneError as error:
            raise TuneError(f"{file}: {error}") from error
        except Exception as error:
            location = _location_in(file, error)
            raise TuneError(
                f"{location}: {_HOOK} raised {type(error).__name__}: {error}"
            ) from error
    generators.sort(key=lambda generator: generator.declared_in is not None)
    check_clashes(generators)
    return generators


def _call_hook_without(plugins: list[Any], config: pytest.Config) -> list[object]:
    """Return what the remaining implementation declares, as a list even if it is one object."""
    declared: list[object] = []
    for answer in config.pluginmanager.subset_hook_caller(_HOOK, plugins)(config=config):
        is_collection = isinstance(answer, Iterable) and not isinstance(answer, str)
        declared += answer if is_collection else [answer]
    return declared


def _location_in(file: Path, error: Exception) -> str:
    """Return `file:line` for the innermost frame of `error` in `file`, or else just the file."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == file]
    return f"{file}:{lines[-1]}" if lines else str(file)
