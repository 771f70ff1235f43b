"""Tests which differences in a state's layout and in a generator's memory fail a comparison."""

from dataclasses import replace

import pytest

from pytest_rocrand_tune.model.footprint import Footprint, StateLayout, breaking_changes

LAYOUT = StateLayout(
    name="state",
    size=16,
    alignment=4,
    initial_words=[11, 0, None, 22],
    written_words={"rocrand_normal": [0, 1, 2]},
    first_values=[1, 2],
)


def after(**changes):
    return breaking_changes(Footprint(layout=LAYOUT), Footprint(layout=replace(LAYOUT, **changes)))


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"size": 12, "initial_words": [11, 0, 22]}, "16 bytes in the base and 12 in the change"),
        ({"alignment": 16}, "aligned to 4 bytes in the base and to 16"),
        ({"initial_words": [22, 0, None, 11]}, "the word at byte 0 has moved to byte 12"),
        ({"initial_words": [11, None, 0, 22]}, "no longer sets the word at byte 4"),
        ({"initial_words": [12, 0, None, 22]}, "the word at byte 0 is 0xc in place of 0xb"),
        ({"written_words": {"rocrand_normal": [0, 1, 3]}}, "writes elsewhere, from byte 8"),
    ],
)
def test_a_changed_layout_is_named(changes, phrase):
    (clause,) = after(**changes)
    assert phrase in clause


def test_setting_another_word_or_seeding_differently_keeps_the_layout():
    assert after(initial_words=[11, 0, 0, 22]) == []
    assert after(initial_words=[33, 0, None, 44], first_values=[3, 4]) == []


def test_memory_may_double_but_no_more():
    base = Footprint(held_bytes={"device": 2**20})
    assert breaking_changes(base, Footprint(held_bytes={"device": 2**21, "host": 2**30})) == []
    (clause,) = breaking_changes(base, Footprint(held_bytes={"device": 2**21 + 1}))
    assert "a device generator holds 2.0 MiB of memory in the change and 1.0 MiB" in clause
