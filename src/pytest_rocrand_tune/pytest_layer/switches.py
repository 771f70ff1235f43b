"""Whether a mode or a switch is on. Every pytest run imports this, so it imports nothing heavy."""

import pytest

from ..model.errors import TuneError
from ..options.definitions import MODES, Option


def given_modes(config: pytest.Config) -> list[Option]:
    """Those of the command line, or else those of the ini file."""
    given = [mode for mode in MODES if config.getoption(mode.key) is not None]
    return given or [mode for mode in MODES if ini_switch(config, mode)]


def ini_switch(config: pytest.Config, option: Option) -> bool:
    try:
        return bool(config.getini(option.key))
    except (TypeError, ValueError):
        wanted = "a string" if option.parse else "true or false"
        raise TuneError(f"{option.key} in {config.inipath} must be {wanted}.") from None
