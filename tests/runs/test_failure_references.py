"""Items that fail for one reason print it once, and refer only to an item that has run."""

import re

import pytest

# This fails every case of the generator, selected or not, as a broken build does.
CONFTEST = """
from pytest_rocrand_tune.harness import Harness
from pytest_rocrand_tune.run.outcome import Outcome
from pytest_rocrand_tune.subjects.bundled import GENERATORS

Harness.start = lambda self, name: None
Harness.outcome = lambda self, name: Outcome.failed(name, GENERATORS[name].cases, {report!r})


def pytest_collection_modifyitems(items):
    if {reverse}:
        items.reverse()
"""


def failure_messages(run, workplace, report, reverse=False):
    """Run xorwow's three normal cases, and return each item's message in the order of the run."""
    (workplace / "conftest.py").write_text(CONFTEST.format(report=report, reverse=reverse))
    done = run("--compile-only", "--arch=cpu", "-m", "xorwow and normal", "-rN")
    assert done.counts == (0, 3)
    return re.findall(r"^_+ test_generator\[(\S+)\] _+\n(.*?)\n(?=[_=]{3})", done.text, re.M | re.S)


@pytest.mark.parametrize("reverse", [False, True], ids=["in order", "reordered"])
def test_later_items_refer_to_the_first_item_that_ran(run, workplace, reverse):
    report = "it does not build\nthe compiler's output"
    (first_item, first_message), *later = failure_messages(run, workplace, report, reverse)
    assert first_message == report
    reference = f"it does not build (details under {first_item})"
    assert [message for _, message in later] == [reference, reference]


def test_a_failure_without_details_refers_to_no_item(run, workplace):
    messages = failure_messages(run, workplace, "it does not build")
    assert [message for _, message in messages] == ["it does not build"] * 3
