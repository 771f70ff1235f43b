"""On a GPU the search starts before it is known whether configs can share a build."""

from support.hooked import SKIP, before_each_call
from support.runs import SMALL, small_current_config

# On the CPU every build is finished before the search, so the early start has to be forced.
SEARCH_EARLY = """
from pytest_rocrand_tune.tuning import pipeline
pipeline.can_search_before_sharing_is_checked = lambda run, variants: True
"""


def test_results_from_shared_builds_are_discarded_if_sharing_is_unsafe(run, workplace):
    (workplace / "conftest.py").write_text(SEARCH_EARLY)
    kernels = before_each_call(workplace, f"if (!blocks_are_fixed) {SKIP}")
    options = ("--tune", "--arch=cpu", "-m", "xorwow", "-k", "uint", *SMALL)
    done = run(*options, kernels, small_current_config(workplace))
    assert done.status == 0
    assert {entry["status"] for entry in done.entries().values()} == {"ok"}
    assert "every config is built" in done.text
