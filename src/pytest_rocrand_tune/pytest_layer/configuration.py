"""Reads the settings from the command line, the environment and the ini file, in that order."""

import os
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import pytest

from ..model.arch import without_features
from ..model.errors import TuneError
from ..options import values
from ..options.definitions import MODES, OPTIONS, Option
from ..options.settings import Mode, Settings
from ..rocrand.layout import find_tree, tree_at


class _RawValue(NamedTuple):
    """The unparsed value of an option, and where it was given."""

    texts: list[str]  # This is empty if the option is not given.
    origin: str  # Error messages name this.
    folder: Path  # A relative path in the value starts here.
    is_from_environment: bool = False


def read_settings(
    config: pytest.Config,
    modes: Sequence[Option],
    flags: Collection[Option],
    ini_keys: Collection[Option],
) -> Settings:
    """Parse the options: `flags` from the command line, and `ini_keys` from the ini file."""
    mode, mode_option = _choose_mode(modes)
    _check_ini_spelling(config)
    working_folder = config.invocation_params.dir
    fields: dict[str, Any] = {"output": working_folder / Settings.output}
    for option in (*OPTIONS, mode_option):
        given = config.getoption(option.flag) if option in flags else None
        reads_ini = option in ini_keys
        if option.parse is None:
            fields[option.field] = bool(given) or (reads_ini and _ini_switch(config, option))
            continue
        raw = _raw_value(config, option, given, reads_ini=reads_ini)
        if not raw.texts:
            continue
        try:
            parsed = [_resolve_path(option, option.parse(text), raw.folder) for text in raw.texts]
        except TuneError as error:
            raise TuneError(f"{raw.origin}: {error}") from None
        fields[option.field] = tuple(parsed) if option.repeatable else parsed[0]
        if raw.is_from_environment:
            _check_same_tree(fields[option.field], working_folder)
        if option.key == "compare_to":
            fields["compare_folder"] = raw.folder / values.path(raw.texts[0])
    if mode_option.parse is None:
        del fields[mode_option.field]  # It was read only to refuse a bad value in the ini file.
    if targets := fields.get("arch"):
        fields["targets"] = targets
        fields["arch"] = without_features(targets[0])
    return Settings(mode=mode, **fields)


def _choose_mode(given: Sequence[Option]) -> tuple[Mode, Option]:
    """Return the run's mode, and the option that carries its value."""
    option_by_key = {option.key: option for option in given}
    if option_by_key.keys() == {"compile_only", "compare_to"}:
        return "compare_code", option_by_key["compare_to"]
    if len(given) > 1:
        flags = " and ".join(option.flag for option in given)
        raise TuneError(f"{flags} are modes, and a run has only one. Give one of them.")
    return cast("Mode", given[0].key), given[0]


def _check_same_tree(from_environment: Path, working_folder: Path) -> None:
    """Refuse a ROCRAND_SRC that names another tree than the one that the user is working in.

    The variable is easily left over from other work, such as in the main clone of a worktree.
    """
    enclosing_tree = find_tree(None, working_folder)
    named_tree = tree_at(from_environment)
    if enclosing_tree and named_tree and not enclosing_tree.samefile(named_tree):
        raise TuneError(
            f"the working folder is in the rocRAND tree {enclosing_tree}, but ROCRAND_SRC names "
            f"{named_tree}. Choose one with --rocrand-src=DIR."
        )


def _check_ini_spelling(config: pytest.Config) -> None:
    """Refuse one of our keys in the wrong case or with dashes. pytest would warn and ignore it."""
    keys = {option.key for option in (*MODES, *OPTIONS)}
    for key in config._get_unknown_ini_keys():  # pytest has no public list of a file's keys.
        correct = key.lower().replace("-", "_")
        if correct in keys:
            raise TuneError(f"{key} in {config.inipath or '-o'} must be written {correct}.")


def _ini_switch(config: pytest.Config, option: Option) -> bool:
    try:
        return bool(config.getini(option.key))
    except (TypeError, ValueError, pytest.UsageError):
        raise TuneError(f"{option.key} in {config.inipath} must be true or false.") from None


def _raw_value(config: pytest.Config, option: Option, given: Any, *, reads_ini: bool) -> _RawValue:
    """Return the option's value from the first place that has one."""
    working_folder = config.invocation_params.dir
    if given is not None:
        repeats = given if isinstance(given, list) else [given]
        return _RawValue(list(map(str, repeats)), option.flag, working_folder)
    if option.key == "rocrand_src" and (variable := os.environ.get("ROCRAND_SRC")):
        return _RawValue([variable], "ROCRAND_SRC", working_folder, is_from_environment=True)
    value = _ini_value(config, option.key) if reads_ini else ""
    lines = list(map(str, value)) if isinstance(value, list) else str(value).splitlines()
    texts = [line.strip() for line in lines if line.strip()]
    if texts and not option.repeatable:
        texts = [",".join(texts)]  # The lines are the elements of one list.
    ini_file = config.inipath
    folder = ini_file.parent if ini_file else working_folder
    return _RawValue(texts, f"{option.key} in {ini_file or '-o'}", folder)


def _ini_value(config: pytest.Config, key: str) -> object:
    try:
        return config.getini(key)
    except (TypeError, pytest.UsageError):
        # In its native TOML table, pytest refuses a number or a list where it expects a string.
        assert config.inipath
        document = tomllib.loads(config.inipath.read_text(encoding="utf-8"))
        return document.get("tool", document)["pytest"][key]


def _resolve_path(option: Option, value: object, folder: Path) -> object:
    """Make a path absolute, starting at `folder`. Return any other value unchanged."""
    # A compiler's name without a separator is looked up in PATH.
    if option.key.endswith("_compiler") and os.sep in str(value):
        return str(folder / values.path(str(value)))
    return folder / value if isinstance(value, Path) else value
