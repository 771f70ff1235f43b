"""The bundled generators implement the published algorithms."""

import random

import numpy as np
import pytest
from bundled.programs import (
    COUNTER_BASED,
    THREADS,
    TWISTERS,
    Algorithms,
    build,
    known_answers,
    platform_fixture,  # noqa: F401
    probe_for,
)

from pytest_rocrand_tune.rocrand.generators import GENERATORS

# Each component has a modulus and three multipliers, of which the oldest word's is first.
MRGS = {
    "mrg31k3p": ((2**31 - 1, (129, 2**22, 0)), (2**31 - 21069, (32769, 0, 2**15))),
    "mrg32k3a": ((2**32 - 209, (-810728, 1403580, 0)), (2**32 - 22853, (-1370589, 0, 527612))),
}


@pytest.fixture(scope="module")
def algorithms(platform):
    program = Algorithms(build(platform, '#include "algorithms.hip"\n'))
    yield program
    program.close()


def words_of_stream(probe, generator, seed, stream, position, count):
    """Return `count` words of one stream, picked out of the generator's interleaved output."""
    if generator in COUNTER_BASED:
        return probe.seed(seed, position).fill(count, f"uint{GENERATORS[generator].word_bits}")
    adjacent_words = 4 * THREADS if generator in TWISTERS else 4
    probe.seed(seed, blocks=stream * adjacent_words // (4 * THREADS) + 1)
    rounds = (position + count) // adjacent_words + 1
    words = probe.fill(rounds * probe.round_bytes // 4).reshape(rounds, -1, adjacent_words)
    return words[:, stream].ravel()[position : position + count]


@pytest.mark.parametrize("generator", GENERATORS)
def test_streams_give_the_known_answers(platform, generator):
    probe = probe_for(platform, generator)
    for answer in known_answers("stream", generator):
        expected = [int(word, 16) for word in answer[3:]]
        words = words_of_stream(probe, generator, *map(int, answer[:3]), len(expected))
        assert words.tolist() == expected, answer[:3]


@pytest.mark.parametrize("generator", COUNTER_BASED)
def test_ciphers_give_the_published_vectors(algorithms, generator):
    outputs = GENERATORS[generator].code.counter_words
    for answer in known_answers("cipher", generator):
        words = [int(word, 16) for word in answer]
        assert algorithms.query("cipher", generator, *words[:-outputs]) == words[-outputs:]


@pytest.mark.parametrize("generator", ["lfsr113", "mrg31k3p", "mrg32k3a", "mt19937", "xorwow"])
def test_a_jump_equals_stepping(algorithms, generator):
    for steps in (0, 1, 2, 113, 160, 624, 19_936, 19_937, 65_536, 1_000_003):
        words = algorithms.query("jump", generator, steps)
        assert words[:4] == words[4:], steps


@pytest.mark.parametrize("generator", MRGS)
def test_mrg_reduction_is_exact_where_it_wraps(algorithms, generator):
    """A random state gives a result this near the modulus once in a million steps or less."""
    rng = random.Random(0)

    def state_that_gives(result, modulus, multipliers):
        newer = [rng.choice([0, modulus - 1, rng.randrange(modulus)]) for _ in range(2)]
        rest = multipliers[1] * newer[0] + multipliers[2] * newer[1]
        return [(result - rest) * pow(multipliers[0], -1, modulus) % modulus, *newer]

    edge_results = [0, 1, 208, 209, 21_069, 22_852, 22_853, -1, -2, -209, -22_853]
    for _ in range(500):
        results = [rng.choice(edge_results) % modulus for modulus, _ in MRGS[generator]]
        first = state_that_gives(results[0], *MRGS[generator][0])
        second = state_that_gives(results[1], *MRGS[generator][1])
        output = (results[0] - results[1]) % MRGS[generator][0][0]
        assert algorithms.query("edges", generator, *first, *second) == [*results, output]


@pytest.mark.parametrize("generator", GENERATORS)
def test_every_bit_of_the_seed_changes_every_stream(platform, generator):
    probe = probe_for(platform, generator)
    outputs = np.array(
        [probe.seed(seed, blocks=1).fill(4 * THREADS) for seed in (0, *(1 << b for b in range(64)))]
    )
    assert (
        np.unique(outputs).size >= outputs.size - 2
    )  # Chance alone gives 0.07 repeats on average.


@pytest.mark.gpu
@pytest.mark.parametrize("platform", ["gpu"], indirect=True)
@pytest.mark.parametrize("generator", GENERATORS)
def test_a_gpu_gives_the_integers_of_the_cpu(platform, generator):
    def draw(probe):
        probe.seed(2**63 + 5, offset=0 if generator in TWISTERS else 2**40 + 3, blocks=13)
        return [
            probe.fill(100_000),
            probe.fill(1001, "uint8", shift=3),
            probe.fill(50_001, "uint16"),
            probe.fill(50_000, "uint32", "poisson", 10),
        ]

    on_cpu, on_gpu = draw(probe_for("cpu", generator)), draw(probe_for(platform, generator))
    for expected, seen in zip(on_cpu, on_gpu, strict=True):
        np.testing.assert_array_equal(seen, expected)
