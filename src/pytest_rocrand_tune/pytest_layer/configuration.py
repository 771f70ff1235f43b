"""Settings from the command line, the environment and the ini file, in that order."""

import os
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, cast

import pytest

from ..model.arch import without_features
from ..model.errors import TuneError
from ..options import values
from ..options.definitions import MODES, OPTIONS, Option
from ..options.settings import Mode, Settings
from ..rocrand.layout import find_tree, tree_at


def read_settings(
    config: pytest.Config,
    modes: Sequence[Option],
    flags: Collection[Option],
    ini_keys: Collection[Option],
) -> Settings:
    """`flags` and `ini_keys` are the options that may be read from each place."""
    mode = modes[0].key
    if {x.key for x in modes} == {"compile_only", "compare_to"}:
        mode, modes = "compare_code", [x for x in modes if x.key == "compare_to"]
    if len(modes) > 1:
        raise TuneError(f"{' and '.join(mode.flag for mode in modes)} are modes: give only one.")
    _check_spelling(config)
    fields: dict[str, Any] = {"output": config.invocation_params.dir / Settings.output}
    for option in (*OPTIONS, modes[0]):
        given = config.getoption(option.flag) if option in flags else None
        if option.parse is None:
            fields[option.field] = bool(given) or (
                option in ini_keys and _ini_switch(config, option)
            )
            continue
        texts, origin, base = _texts(config, option, given, reads_ini=option in ini_keys)
        try:
            parsed = [_anchor(option, option.parse(text), base) for text in texts]
        except TuneError as error:
            raise TuneError(f"{origin}: {error}") from None
        if parsed:
            fields[option.field] = tuple(parsed) if option.repeatable else parsed[0]
        if origin == "ROCRAND_SRC":
            _check_one_tree(fields[option.field], config.invocation_params.dir)
        if option in MODES:
            fields["compare_folder"] = base / values.path(texts[0])
    if modes[0].parse is None:
        del fields[modes[0].field]  # it was read only to refuse a wrong value
    if targets := fields.get("arch"):
        fields |= {"arch": without_features(targets[0]), "targets": targets}
    return Settings(mode=cast("Mode", mode), **fields)


def _check_one_tree(named: Path, here: Path) -> None:
    """A variable is easily left over from other work, such as in the main clone of a worktree."""
    around, tree = find_tree(None, here), tree_at(named)
    if around and tree and not around.samefile(tree):
        raise TuneError(
            f"the working folder is in the rocRAND tree {around}, but ROCRAND_SRC names {tree}. "
            "Say which one is meant with --rocrand-src=DIR."
        )


def _check_spelling(config: pytest.Config) -> None:
    """pytest would only warn of a key in another letter case or with dashes, and then ignore it."""
    keys = {option.key for option in (*MODES, *OPTIONS)}
    for key in config._get_unknown_ini_keys():  # there is no public list of a file's keys
        if (meant := key.lower().replace("-", "_")) in keys:
            raise TuneError(f"{key} in {config.inipath or '-o'} must be written {meant}.")


def _ini_switch(config: pytest.Config, option: Option) -> bool:
    try:
        return bool(config.getini(option.key))
    except (TypeError, ValueError, pytest.UsageError):
        raise TuneError(f"{option.key} in {config.inipath} must be true or false.") from None


def _texts(
    config: pytest.Config, option: Option, given: Any, *, reads_ini: bool
) -> tuple[list[str], str, Path]:
    """The option's values, where they came from, and the folder that paths in them start at."""
    here = config.invocation_params.dir
    if given is not None:
        return list(map(str, given if isinstance(given, list) else [given])), option.flag, here
    if option.key == "rocrand_src" and (given := os.environ.get("ROCRAND_SRC")):
        return [given], "ROCRAND_SRC", here
    value = _ini_value(config, option.key) if reads_ini else ""
    lines = [str(x) for x in value] if isinstance(value, list) else str(value).splitlines()
    lines = [line.strip() for line in lines if line.strip()]
    texts = lines if option.repeatable or not lines else [",".join(lines)]
    ini = config.inipath
    return texts, f"{option.key} in {ini or '-o'}", ini.parent if ini else here


def _ini_value(config: pytest.Config, key: str) -> object:
    try:
        return config.getini(key)
    except (TypeError, pytest.UsageError):
        # pytest's native TOML table refuses a number or a list where it expects a string.
        assert config.inipath
        document = tomllib.loads(config.inipath.read_text(encoding="utf-8"))
        return document.get("tool", document)["pytest"][key]


def _anchor(option: Option, value: object, base: Path) -> object:
    if option.key.endswith("_compiler") and os.sep in str(value):  # a bare name is found in PATH
        return str(base / values.path(str(value)))
    return base / value if isinstance(value, Path) else value
