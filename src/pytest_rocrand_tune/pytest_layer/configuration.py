"""Settings from the command line, the environment and the ini file, in that order."""

import os
import tomllib
from pathlib import Path
from typing import Any, cast

import pytest

from ..model.arch import without_features
from ..model.errors import TuneError
from ..options import values
from ..options.definitions import OPTIONS, Option
from ..options.settings import Mode, Settings
from .switches import check_spelling, given_modes, ini_switch


def read_settings(config: pytest.Config) -> Settings:
    here = config.invocation_params.dir
    fields: dict[str, Any] = {"output": here / Settings.output}
    mode = _mode(config)
    check_spelling(config, OPTIONS)
    for option in (*OPTIONS, *([mode] if mode.parse else [])):
        if option.parse is None:
            fields[option.field] = bool(config.getoption(option.key) or ini_switch(config, option))
            continue
        texts, origin, base = _texts(config, option)
        try:
            parsed = [_anchor(option, option.parse(text), base) for text in texts]
        except TuneError as error:
            raise TuneError(f"{origin}: {error}") from None
        if parsed:
            fields[option.field] = tuple(parsed) if option.repeatable else parsed[0]
        if option is mode:
            fields["compare_folder"] = base / values.path(texts[0])
    if targets := fields.get("arch"):
        fields |= {"arch": without_features(targets[0]), "targets": targets}
    return Settings(mode=cast("Mode", mode.key), **fields)


def _mode(config: pytest.Config) -> Option:
    given = given_modes(config)
    if len(given) > 1:
        raise TuneError(f"{' and '.join(mode.flag for mode in given)} are modes: give only one.")
    return given[0]


def _texts(config: pytest.Config, option: Option) -> tuple[list[str], str, Path]:
    """The option's values, where they came from, and the folder that paths in them start at."""
    here = config.invocation_params.dir
    if (given := config.getoption(option.key)) is not None:
        return (given if option.repeatable else [given]), option.flag, here
    if option.key == "rocrand_src" and (given := os.environ.get("ROCRAND_SRC")):
        return [given], "ROCRAND_SRC", here
    value = _ini_value(config, option.key)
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
    if option.key == "tune_compiler" and os.sep in str(value):  # a bare name is looked up in PATH
        return str(base / values.path(str(value)))
    return base / value if isinstance(value, Path) else value
