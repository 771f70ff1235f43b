"""Tests bugs in rocRAND that show only on a GPU, and that leave the moments correct."""

import pytest
from support.runs import copy_tree, plant

pytestmark = [pytest.mark.gpu, pytest.mark.rocrand]


@pytest.mark.parametrize(
    ("generator", "threads", "blocks", "phrase"),
    [
        ("mtgp32", 512, 512, "two runs from one seed differ"),
        ("lfsr113", 512, 660, "the same values"),
    ],
)
def test_validation_rejects_a_config_whose_limit_is_ignored(
    run, rocrand_src, generator, threads, blocks, phrase
):
    space = (f"--tune-threads={threads}", f"--tune-blocks={blocks}", "--tune-ignore-limits")
    done = run("--tune", "-m", generator, f"--rocrand-src={rocrand_src}", *space)
    assert (done.status, done.counts) == (0, (13, 0))
    assert done.result(generator)["chosen"] != {"threads": threads, "blocks": blocks}
    entry = done.entries(generator)[threads, blocks]
    assert entry["status"] == "invalid_output"
    assert phrase in entry["reason"]


def test_a_poisson_table_left_on_the_default_stream_is_found(run, rocrand_src, workplace):
    tree = copy_tree(rocrand_src, workplace)
    call = "m_poisson.set_stream(stream);"
    plant(tree / "library/src/rng", "xorwow.hpp", call, "ROCRAND_STATUS_SUCCESS;")
    done = run("--validate-only", "-m", "xorwow and uint32", f"--rocrand-src={tree}")
    assert done.failed_checks() == {"uint32-uniform": set(), "uint32-poisson": {"stream"}}
