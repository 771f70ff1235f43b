"""The entry point that pytest loads.

Unless a mode such as --tune is given, a project must run as if this plugin were not installed.
So the options are added only after the project's own, which may have the same names, and the rest
of the package is imported only once a mode is known.
"""

from collections.abc import Generator as Hook
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest

from . import hookspecs
from .model.errors import TuneError
from .options.definitions import MODES, OPTIONS, Option

if TYPE_CHECKING:
    from .api import Generator

_ALL_OPTIONS = (*MODES, *OPTIONS)


@dataclass(frozen=True)
class _UsableOptions:
    """The options that this plugin may read, given those that the project defines itself."""

    modes: list[Option]  # The user asked for these.
    flags: list[Option]  # These may be read from the command line.
    ini_keys: list[Option]  # These may be read from the ini file.


_USABLE_OPTIONS = pytest.StashKey[_UsableOptions]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_rocrand_tune_generators() -> "list[Generator]":
    """Declare the built-in generators through the same hook that users implement."""
    from .subjects.registry import our_generators

    return our_generators()


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Hook[None]:
    """Add the options once the project's conftest.py files have added theirs."""
    # argparse mistakes an unknown option for a path if its value contains a space.
    args = [word.replace(" ", "_") if word.startswith("--") else word for word in args]
    unknown = _unknown_flags(parser, args)
    # Many projects have an --arch of their own, so that flag alone does not point to this plugin.
    if any(option.flag in unknown and option.flag != "--arch" for option in _ALL_OPTIONS):
        # pytest would take DIR in `--rocrand-src DIR` for a test path, and load its conftest.py.
        paths = parser.parse_known_args(_without_our_values(args)).file_or_dir
        early_config.known_args_namespace.file_or_dir = paths
    try:
        return (yield)
    finally:
        early_config.stash[_USABLE_OPTIONS] = _add_options(early_config, parser, args, unknown)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """Start a session if a mode is given.

    This runs before any pytest_configure, so the session can still adjust other plugins' options.
    """
    usable = config.stash.get(_USABLE_OPTIONS, None)
    if not (usable and usable.modes) or config.option.help or config.option.version:
        return
    try:
        from .pytest_layer.configuration import read_settings

        # Read the settings first, so that a bad option is reported before the slow imports.
        settings = read_settings(config, usable.modes, usable.flags, usable.ini_keys)
        from .pytest_layer.session import start

        start(config, settings)
    except TuneError as error:
        raise pytest.UsageError(str(error)) from None


def _without_our_values(args: list[str]) -> list[str]:
    """Return `args` without each word that is the value of one of this plugin's options."""
    takes_value = {option.flag for option in _ALL_OPTIONS if option.parse}
    pairs = zip(["", *args], args, strict=False)
    return [word for previous, word in pairs if previous not in takes_value]


def _add_options(
    config: pytest.Config, parser: pytest.Parser, args: list[str], given: set[str]
) -> _UsableOptions:
    """Add the options that this run needs and that no conftest.py or other plugin defines."""
    ini_keys = [option for option in _ALL_OPTIONS if _is_ini_key_free(config, option.key)]
    for option in ini_keys:
        _add_ini_key(parser, option)

    given_options = [option for option in _ALL_OPTIONS if option.flag in given]
    flags = [option for option in given_options if _is_flag_free(parser, args, option.flag)]
    modes = [mode for mode in MODES if mode in flags]
    if not modes:
        modes = [mode for mode in MODES if mode in ini_keys and _is_set_in_ini(config, mode.key)]
    if modes or config.known_args_namespace.help:
        flags = [option for option in _ALL_OPTIONS if _is_flag_free(parser, args, option.flag)]
    for option in flags:
        _add_flag(parser, option)

    # Once a mode is given, a flag that the project also defines is read by both.
    readable = [option for option in _ALL_OPTIONS if option in flags or option in given_options]
    return _UsableOptions(modes, readable, ini_keys)


def _add_ini_key(parser: pytest.Parser, option: Option) -> None:
    description = f"the same as {option.flag}"
    if option.parse:
        parser.addini(option.key, description, default="")
    else:
        parser.addini(option.key, description, type="bool")


def _add_flag(parser: pytest.Parser, option: Option) -> None:
    group = parser.getgroup("rocrand-tune", "tuning, validating and comparing rocRAND")
    if option.parse:
        action = "append" if option.repeatable else "store"
        group.addoption(option.flag, action=action, metavar=option.metavar, help=option.help)
    else:
        group.addoption(option.flag, action="store_true", default=None, help=option.help)


def _unknown_flags(parser: pytest.Parser, args: Sequence[str]) -> set[str]:
    _, unknown = parser.parse_known_and_unknown_args(args)
    return {word.partition("=")[0] for word in unknown}


def _is_flag_free(parser: pytest.Parser, args: Sequence[str], flag: str) -> bool:
    try:
        return flag in _unknown_flags(parser, [f"{flag}=1", *args])
    except pytest.UsageError:  # Someone else defines the flag, and does not accept this value.
        return False


def _is_ini_key_free(config: pytest.Config, key: str) -> bool:
    try:
        config.getini(key)
    except ValueError:
        return True
    return False


def _is_set_in_ini(config: pytest.Config, key: str) -> bool:
    try:
        return bool(config.getini(key))
    except (TypeError, ValueError, pytest.UsageError):
        return True  # The value is bad, and `read_settings` will say why.
