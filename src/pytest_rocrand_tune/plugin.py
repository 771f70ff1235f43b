"""pytest's entry point. With no mode given, a project runs as if this plugin were not there.

So the options are added only after the project's own, which may have the same names, and all
the rest is imported only for a mode.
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


@dataclass(frozen=True)
class _Claims:
    modes: list[Option]  # that are given
    flags: list[Option]  # these two are the options that may be read from each place
    ini_keys: list[Option]


_CLAIMS = pytest.StashKey[_Claims]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_rocrand_tune_generators() -> "list[Generator]":
    from .subjects.registry import our_generators

    return our_generators()


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Hook[None]:
    every = (*MODES, *OPTIONS)
    # argparse takes an option that it does not know for a path, if its value has a space.
    args = [word.replace(" ", "_") if word.startswith("--") else word for word in args]
    unknown = _unknown_flags(parser, args)
    if any(x.flag in unknown and x.flag != "--arch" for x in every):
        # pytest would take DIR in `--rocrand-src DIR` for a test path, and load its conftest.py.
        valued = {option.flag for option in every if option.parse}
        rest = [x for x, before in zip(args, ["", *args], strict=False) if before not in valued]
        early_config.known_args_namespace.file_or_dir = parser.parse_known_args(rest).file_or_dir
    try:
        return (yield)
    finally:
        early_config.stash[_CLAIMS] = _add_options(early_config, parser, args, unknown)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """This runs before any pytest_configure, so the session can adjust other plugins' options."""
    claims = config.stash.get(_CLAIMS, None)
    if not (claims and claims.modes) or config.option.help or config.option.version:
        return
    try:
        from .pytest_layer.configuration import read_settings

        # A bad option need not wait for the slow imports.
        settings = read_settings(config, claims.modes, claims.flags, claims.ini_keys)
        from .pytest_layer.session import start

        start(config, settings)
    except TuneError as error:
        raise pytest.UsageError(str(error)) from None


def _add_options(
    config: pytest.Config, parser: pytest.Parser, args: list[str], given: set[str]
) -> _Claims:
    """Adds those that are wanted, and that no conftest.py or other plugin has taken."""
    every = (*MODES, *OPTIONS)
    ini_keys = [option for option in every if _is_ini_key_free(config, option.key)]
    for option in ini_keys:
        if option.parse:
            parser.addini(option.key, f"as {option.flag}", default="")
        else:
            parser.addini(option.key, f"as {option.flag}", type="bool")
    free = [x for x in every if x.flag in given and _is_flag_free(parser, args, x.flag)]
    modes = [x for x in MODES if x in free] or [
        x for x in MODES if x in ini_keys and _is_set_in_ini(config, x.key)
    ]
    if modes or config.known_args_namespace.help:
        free = [option for option in every if _is_flag_free(parser, args, option.flag)]
    for option in free:
        group = parser.getgroup("rocrand-tune", "tuning rocRAND's launch configs")
        if option.parse:
            action = "append" if option.repeatable else "store"
            group.addoption(option.flag, action=action, metavar=option.metavar, help=option.help)
        else:
            group.addoption(option.flag, action="store_true", default=None, help=option.help)
    # With a mode, a flag that the project also has serves both of us.
    return _Claims(modes, [x for x in every if x in free or x.flag in given], ini_keys)


def _unknown_flags(parser: pytest.Parser, args: Sequence[str]) -> set[str]:
    return {word.partition("=")[0] for word in parser.parse_known_and_unknown_args(args)[1]}


def _is_flag_free(parser: pytest.Parser, args: Sequence[str], flag: str) -> bool:
    try:
        return flag in _unknown_flags(parser, [f"{flag}=1", *args])
    except pytest.UsageError:  # its owner takes no such value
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
        return True  # reading the settings says what is wrong with it
