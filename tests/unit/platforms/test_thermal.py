"""The thermostat, against a model of a card and a clock that only the test advances."""

import math

import pytest

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.platforms.sensors import NullSensor, TemperatureWindow, Thermostat


class Card:
    """A model GPU that gains 1 °C for each burst of load and loses 2 °C for each idle second."""

    name = "model"
    reads_throttling = True

    def __init__(self, celsius, *, coldest=30, hottest=100):
        self.celsius, self.coldest, self.hottest = celsius, coldest, hottest
        self.now = 0.0
        self.warnings = []

    def read(self):
        return {**NullSensor(expected=True).read(), "celsius": self.celsius}

    def heat(self):
        self.now += 0.05
        self.celsius = min(self.celsius + 1, self.hottest)

    def sleep(self, seconds):
        self.now += seconds
        self.celsius = max(self.celsius - 2 * seconds, self.coldest)

    def thermostat(self, low, high, seconds=60):
        window = TemperatureWindow(low, high, seconds, seconds)
        return Thermostat(
            self, window, self.warnings.append, clock=lambda: self.now, sleep=self.sleep
        )


@pytest.mark.parametrize(
    ("start", "low", "high", "end", "seconds"),
    [
        (41, None, 85, 41, 0),
        (99, None, None, 99, 0),
        (50, 50, 50, 50, 0),
        (40, 50, 60, 50, 0.5),
        (70, 50, 60, 60, 5),
    ],
)
def test_settling_takes_no_longer_than_it_must(start, low, high, end, seconds):
    card = Card(start)
    assert card.thermostat(low, high).settle(card.heat)["celsius"] == end
    assert card.now == pytest.approx(seconds)
    assert card.warnings == []


@pytest.mark.parametrize(
    ("start", "limits", "end", "option"),
    [
        (40, {"hottest": 45}, 45, "--min-gpu-temp=50"),
        (90, {"coldest": 70}, 70, "--max-gpu-temp=60"),
    ],
)
def test_a_bound_out_of_reach_is_waited_for_and_reported_once(start, limits, end, option):
    card = Card(start, **limits)
    thermostat = card.thermostat(50, 60)
    assert [thermostat.settle(card.heat)["celsius"] for _ in range(3)] == [end] * 3
    assert card.now == pytest.approx(60, abs=0.3)
    (warning,) = card.warnings
    assert option in warning
    assert f"{end} °C" in warning


def test_the_maximum_still_holds_after_the_minimum_was_given_up():
    card = Card(40, hottest=45)
    thermostat = card.thermostat(50, 60)
    thermostat.settle(card.heat)
    card.celsius = 80
    assert thermostat.settle(card.heat)["celsius"] == 60


def test_a_warming_limit_of_zero_runs_no_load():
    card = Card(40)
    assert card.thermostat(50, 60, seconds=0).settle(card.heat)["celsius"] == 40
    assert len(card.warnings) == 1


def test_a_sensor_that_drops_out_ends_the_wait_and_is_used_when_it_returns():
    card = Card(40)
    thermostat = card.thermostat(50, 60)
    assert thermostat.settle(lambda: setattr(card, "celsius", None))["celsius"] is None
    card.celsius = 45
    assert thermostat.settle(card.heat)["celsius"] == 50
    assert len(card.warnings) == 1


@pytest.mark.parametrize(
    ("gpu", "low", "count"), [(True, None, 1), (True, 50, 1), (False, None, 0), (False, 50, 1)]
)
def test_a_missing_sensor_is_reported_once_where_it_matters(gpu, low, count):
    warnings = []
    thermostat = Thermostat(
        NullSensor(expected=gpu), TemperatureWindow(low, 85, 60, 60), warnings.append
    )
    for _ in range(3):
        assert thermostat.settle(lambda: pytest.fail("heated blindly"))["celsius"] is None
    assert sum("temperature" in warning for warning in warnings) == count
    assert sum("throttling" in warning for warning in warnings) == gpu


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ((90, 85, 60, 60), "is above --max-gpu-temp"),
        ((math.nan, 85, 60, 60), "--min-gpu-temp must be a number"),
        ((None, 85, -1, 60), "--max-warming-secs must be 0 or more"),
        ((None, 85, 60, math.inf), "--max-cooling-secs must be 0 or more"),
    ],
)
def test_an_impossible_window_is_refused(values, message):
    with pytest.raises(TuneError, match=message):
        TemperatureWindow(*values)


def test_throttling_that_cannot_be_read_is_reported_once():
    card = Card(50)
    card.reads_throttling = False
    thermostat = card.thermostat(None, 85)
    for _ in range(3):
        thermostat.settle(card.heat)
    (warning,) = card.warnings
    assert "throttling cannot be read" in warning
