"""Options that are on or off. Every pytest run imports this, so it imports nothing heavy."""

import pytest

from ..model.errors import TuneError
from ..options.definitions import Option


def ini_switch(config: pytest.Config, option: Option) -> bool:
    try:
        return bool(config.getini(option.key))
    except (TypeError, ValueError):
        raise TuneError(f"{option.key} in {config.inipath} must be true or false.") from None
