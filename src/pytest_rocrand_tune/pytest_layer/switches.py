"""Whether a mode or a switch is on. Every pytest run imports this, so it imports nothing heavy."""

from collections.abc import Sequence

import pytest

from ..model.errors import TuneError
from ..options.definitions import MODES, Option


def given_modes(config: pytest.Config) -> list[Option]:
    """Those of the command line, or else those of the ini file."""
    given = [mode for mode in MODES if config.getoption(mode.key) is not None]
    check_spelling(config, MODES)
    return given or [mode for mode in MODES if ini_switch(config, mode)]


def check_spelling(config: pytest.Config, options: Sequence[Option]) -> None:
    """pytest would only warn of a key in another letter case or with dashes, and then ignore it."""
    keys = {option.key for option in options}
    for key in config._get_unknown_ini_keys():  # there is no public list of a file's keys
        if (meant := key.lower().replace("-", "_")) in keys:
            raise TuneError(f"{key} in {config.inipath or '-o'} must be written {meant}.")


def ini_switch(config: pytest.Config, option: Option) -> bool:
    try:
        return bool(config.getini(option.key))
    except (TypeError, ValueError):
        wanted = "a string" if option.parse else "true or false"
        raise TuneError(f"{option.key} in {config.inipath} must be {wanted}.") from None
