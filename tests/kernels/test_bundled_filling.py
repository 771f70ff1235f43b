"""How the bundled generators divide their sequence among calls, buffers and configs."""

import shutil

import numpy as np
import pytest
from bundled.programs import (
    BLOCKS,
    COUNTER_BASED,
    THREADS,
    TWISTERS,
    Probe,
    RefusalError,
    build,
    build_together,
    platform_fixture,  # noqa: F401
    probe_for,
    probe_source,
)

from pytest_rocrand_tune.rocrand.generators import GENERATORS

WITH_OFFSET = [name for name in GENERATORS if name not in TWISTERS]


def requests(generator):
    """Yield the arguments of Probe.fill for each kernel, with the bytes per value."""
    for case in GENERATORS[generator].cases:
        for location in (10, 5000) if case.distribution == "poisson" else (0.5,):
            yield (case.type, case.distribution, location), case.value_bytes


def assert_same(seen, expected):
    assert seen.size == expected.size
    assert np.flatnonzero(seen.view(np.uint8) != expected.view(np.uint8))[:1].tolist() == []


@pytest.mark.parametrize("generator", GENERATORS)
def test_any_length_and_alignment_gives_the_start_of_the_same_sequence(platform, generator):
    probe = probe_for(platform, generator).seed(blocks=1)
    for request, size in requests(generator):
        values_per_round = probe.round_bytes // size
        reference = probe.seed(blocks=1).fill(5 * values_per_round, *request)
        for count in (
            0,
            1,
            3,
            values_per_round - 1,
            values_per_round,
            2 * values_per_round + 1,
            5 * values_per_round - 3,
        ):
            for shift in (0, 1, 3):
                assert_same(
                    probe.seed(blocks=1).fill(count, *request, shift=shift), reference[:count]
                )


@pytest.mark.parametrize("generator", GENERATORS)
def test_calls_join_at_whole_rounds_whatever_came_before(platform, generator):
    probe = probe_for(platform, generator)
    offset = 0 if generator in TWISTERS else 1001
    blocks = 1 if generator == "mt19937" else BLOCKS  # Its jumps are slow under sanitizers.
    for request, size in requests(generator):
        for before in (0, 777):

            def start(before=before):
                probe.seed(offset=offset, blocks=blocks).fill(before, "uint8", shift=1)
                return probe

            values_per_round = start().round_bytes // size
            parts = [probe.fill(rounds * values_per_round, *request) for rounds in (1, 3, 0, 1)]
            assert_same(np.concatenate(parts), start().fill(5 * values_per_round, *request))


@pytest.mark.parametrize("generator", GENERATORS)
def test_calls_of_uneven_lengths_reuse_no_values(platform, generator):
    probe = probe_for(platform, generator).seed(offset=0 if generator in TWISTERS else 3)
    counts = [2, 8, 1, 1, 4, 3, 5, 16, 193, 1, probe.round_bytes // 8 + 1, 7, 3000, 1]
    for distribution in ("uniform", "normal"):
        calls = [probe.fill(n, "double", distribution, shift=n % 2) for n in counts]
        values = np.concatenate(calls)
        assert np.unique(values).size == values.size


@pytest.mark.parametrize("generator", WITH_OFFSET)
def test_an_offset_drops_values(platform, generator):
    probe, kind = probe_for(platform, generator), f"uint{GENERATORS[generator].word_bits}"
    for base in (0, 2**32 - 2000, 2**64 - 6000):
        reference = probe.seed(offset=base).fill(9000, kind)
        for offset in (1, 2, 3, 4, 1151, 1152, 1153, 5001):
            probe.seed(offset=base + offset)
            seen = np.concatenate([probe.fill(2400, kind), probe.fill(99, kind, shift=1)])
            assert_same(seen, reference[offset : offset + 2499])


@pytest.mark.parametrize("generator", COUNTER_BASED)
def test_counter_based_output_does_not_depend_on_the_blocks(platform, generator):
    probe = probe_for(platform, generator)
    assert_same(probe.seed(blocks=7).fill(20_000), probe.seed(blocks=2).fill(20_000))


# These builds are optimised, like the harness's, and take each fill loop to its extremes. Each has
# a generator, its threads per block, and its vectors per thread.
OTHER_BUILDS = [
    ("mrg32k3a", 32, 4),
    ("philox4_32_10", 1024, 1),
    ("mtgp32", 32, 1),
    ("mt19937", 1024, 4),
]


def other_source(generator, threads, vectors):
    macros = {"TUNE_THREADS": threads, "VECTORS_PER_THREAD": vectors}
    # At 32 threads, three times the blocks make the same streams as the usual build has.
    blocks = BLOCKS if generator in TWISTERS else max(1, BLOCKS * THREADS // threads)
    return probe_source(generator, TUNE_BLOCKS=blocks, **macros)


@pytest.mark.parametrize(("generator", "threads", "vectors"), OTHER_BUILDS)
def test_other_builds_give_the_same_streams(platform, generator, threads, vectors):
    build_together(platform, [other_source(*other) for other in OTHER_BUILDS], False)
    other = Probe(build(platform, other_source(generator, threads, vectors), False))
    usual = probe_for(platform, generator).seed()
    other.seed()

    def streams(probe, threads, request, size):
        values = probe.fill(16 * 3072 * BLOCKS * 3 // size, *request)
        if generator in TWISTERS:
            return values.reshape(-1, BLOCKS, 16 * threads // size).transpose(1, 0, 2).ravel()
        return values

    for request in requests(generator):
        assert_same(streams(other, threads, *request), streams(usual, THREADS, *request))
    other.close()


def test_impossible_requests_are_refused_with_the_reason(platform):
    probe = probe_for(platform, "mtgp32")
    with pytest.raises(RefusalError, match="at most 512 blocks"):
        probe.seed(blocks=513)
    with pytest.raises(RefusalError, match="between 1 and"):
        probe.seed(blocks=0)
    with pytest.raises(RefusalError, match="takes no offset"):
        probe.seed(offset=1)
    probe.seed(blocks=512)
    for rate in (0, -1, "nan", 2**32):
        with pytest.raises(RefusalError, match="lambda must be"):
            probe.fill(1, "uint32", "poisson", rate)
    with pytest.raises(RefusalError, match="below 1e8"):
        probe.fill(1, "double", "log_normal", 1e12)


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("platform", ["gpu"], indirect=True)
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("generator", GENERATORS)
def test_compute_sanitizer_finds_nothing(platform, tmp_path, generator, tool):
    log = tmp_path / "log"
    sanitizer = ("compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", f"--log-file={log}")
    probe = Probe(*sanitizer, build(platform, probe_source(generator)))
    probe.seed(offset=0 if generator in TWISTERS else 5, blocks=2)
    for request, size in requests(generator):
        probe.fill(probe.round_bytes // size + 3, *request, shift=1)
        probe.fill(5 * probe.round_bytes // size + 1, *request)
    probe.close()
    assert " 0 errors" in log.read_text().replace("(", " ")
