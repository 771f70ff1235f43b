"""pytest's entry point: options and hooks. The rest is imported when a mode is given."""

from typing import TYPE_CHECKING

import pytest

from . import hookspecs
from .model.errors import TuneError
from .options.definitions import MODES, OPTIONS
from .pytest_layer.switches import given_modes

if TYPE_CHECKING:
    from .api import Generator


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_rocrand_tune_generators() -> "list[Generator]":
    from .subjects.registry import our_generators

    return our_generators()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("rocrand-tune", "tuning rocRAND's launch configs")
    for option in (*MODES, *OPTIONS):
        if option.parse is None:
            group.addoption(option.flag, action="store_true", default=None, help=option.help)
            parser.addini(option.key, f"as {option.flag}", type="bool")
        else:
            action = "append" if option.repeatable else "store"
            group.addoption(option.flag, action=action, metavar=option.metavar, help=option.help)
            parser.addini(option.key, f"as {option.flag}", default="")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    """This runs before any pytest_configure, so the session can adjust other plugins' options."""
    if config.option.help or config.option.version:
        return
    try:
        if given_modes(config):
            from .pytest_layer.configuration import read_settings

            settings = read_settings(config)  # a bad option need not wait for the slow imports
            from .pytest_layer.session import start

            start(config, settings)
    except TuneError as error:
        raise pytest.UsageError(str(error)) from None
