"""Tests the preset search spaces, and the restrictions on them."""

import pytest

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.options.values import blocks
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.search import tuner
from pytest_rocrand_tune.search.space import make_space

MI300X = Device("gfx942", "MI300X", 0, 304, 64, 1024, 0, "")
RADEON = Device("gfx1100", "RX 7900", 0, 48, 32, 1024, 0, "")


def pairs(name, device=MI300X, **options):
    space = make_space(GENERATORS[name], device, Settings(**options))
    return {(config.threads, config.blocks) for config in tuner.configs(space)}


def test_upstreams_space():
    counts = (128, 256, 512, 1024, 2048, 1216, 1520, 2432, 3040)
    expected = {
        (2**power, count) for power in range(5, 11) for count in counts if 2**power * count >= 32768
    }
    assert pairs("xorwow", space="upstream") == expected
    assert pairs("mtgp32", space="upstream") == {(256, 128), (256, 256), (256, 512)}


def test_the_wide_space_holds_upstreams_and_more():
    wide = pairs("xorwow", RADEON)
    assert pairs("xorwow", RADEON, space="upstream") < wide
    assert {(512, 48), (768, 96), (768, 144)} <= wide
    assert {(192, 96), (384, 48)} <= pairs("xorwow", RADEON, effort="full")


@pytest.mark.parametrize("effort", ["quick", "normal", "full"])
@pytest.mark.parametrize("device", [MI300X, RADEON], ids=lambda device: device.arch)
def test_a_preset_respects_waves_and_limits(device, effort):
    spaces = {name: pairs(name, device, effort=effort) for name in GENERATORS}
    assert all(spaces.values())
    assert all(threads % device.wave_size == 0 for space in spaces.values() for threads, _ in space)
    assert all(
        (threads * block_count) & (threads * block_count - 1) == 0
        for threads, block_count in spaces["lfsr113"]
    )
    assert all(threads <= 256 and block_count <= 512 for threads, block_count in spaces["mtgp32"])
    assert all(threads * block_count <= 524288 for threads, block_count in spaces["mt19937"])


def test_the_device_limits_apply_even_if_the_generator_limits_are_ignored():
    named = {"threads": (512, 2048), "blocks": blocks("2cu")}
    assert pairs("mtgp32", **named) == set()
    assert pairs("mtgp32", **named, ignore_limits=True) == {(512, 608)}


def test_a_huge_space_is_refused_before_it_is_listed():
    values = tuple(range(1000))
    with pytest.raises(TuneError, match="the limit is"):
        pairs("xorwow", param=(("A", values), ("B", values), ("C", values)))
