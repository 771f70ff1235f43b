"""The two configs of rocRAND that have perfect moments and are garbage on a GPU."""

import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.rocrand]


@pytest.mark.parametrize(
    ("generator", "threads", "blocks", "phrase"),
    [
        ("mtgp32", 512, 512, "two runs from one seed differ"),
        ("lfsr113", 512, 660, "the same values"),
    ],
)
def test_validation_alone_rejects_it(run, rocrand_src, generator, threads, blocks, phrase):
    space = (f"--tune-threads={threads}", f"--tune-blocks={blocks}", "--tune-ignore-limits")
    done = run("--tune", "-m", generator, f"--rocrand-src={rocrand_src}", *space)
    assert (done.status, done.counts) == (0, (13, 0))
    assert done.result(generator)["chosen"] != {"threads": threads, "blocks": blocks}
    entry = done.entries(generator)[threads, blocks]
    assert entry["status"] == "invalid_output"
    assert phrase in entry["reason"]
