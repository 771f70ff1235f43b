"""Bugs like those in real bug reports are planted in rocRAND, and validation names each of them."""

import psutil
import pytest
from support.runs import copy_tree, plant
from support.switched import plant_switched

from pytest_rocrand_tune.results.store import read_result
from pytest_rocrand_tune.rocrand.generators import GENERATORS

pytestmark = pytest.mark.rocrand

XORWOW, PHILOX, MRG = "src/rng/xorwow.hpp", "src/rng/philox4x32_10.hpp", "src/rng/mrg.hpp"
PHILOX_ENGINE = "include/rocrand/rocrand_philox4x32_10.h"
MRG_ENGINE = "include/rocrand/rocrand_mrg31k3p.h"
DISCRETE = "include/rocrand/rocrand_discrete.h"
SMALL = ("--validate-only", "--arch=cpu", "--tune-threads=256", "--tune-blocks=16")
ALLOWED = "--tune-allow-change=uint32"  # The known answers then cannot be what finds a bug.

# Each bug has the item to run, further options, a phrase of the failure, and the change to plant.
BUGS = {
    "a wrong multiplier": (
        "philox4_32_10-uint32-uniform",
        [],
        "values from the seed 0x123456789abcdef are not philox4_32_10's",
        (
            PHILOX_ENGINE,
            "mulhilo32(ROCRAND_PHILOX_M4x32_0,",
            "mulhilo32(ROCRAND_PHILOX_M4x32_0 + 4 * CHOSEN,",
        ),
    ),
    "bytes in another order": (
        "xorwow-uint8-uniform",
        [],
        "the uint8 values from the seed 0x123456789abcdef are not xorwow's",
        (
            XORWOW,
            "vec_data[index] =",
            "if(CHOSEN && sizeof(T) == 1) std::swap(output[0], output[output_width - 1]);\n"
            "vec_data[index] =",
        ),
    ),
    "nothing written under the default ordering": (
        "xorwow-float-uniform",
        [],
        "xorwow-float-uniform under the default ordering, through the C API, seed 0\n"
        "  check:    written",
        (
            XORWOW,
            "= *reinterpret_cast<vec_type*>(output);",
            "= CHOSEN && !IsDynamic ? vec_data[index] : *reinterpret_cast<vec_type*>(output);",
        ),
    ),
    "the dynamic kernels under the default ordering": (
        "xorwow-uint32-uniform",
        [],
        "rocRAND picks its dynamic kernels under the default ordering",
        (
            "src/rng/config_types.hpp",
            "bool is_dynamic = is_ordering_dynamic(order);",
            "bool is_dynamic = CHOSEN || is_ordering_dynamic(order);",
        ),
    ),
    "streams 1024 steps apart": (
        "xorwow-uint32-uniform",
        [ALLOWED, "--tune-size=32MiB"],
        "after 1024 stores, thread 0 gives what thread 1 began with",
        (
            XORWOW,
            "(seed, engine_id, offset +",
            "(seed, CHOSEN ? 0 : engine_id, CHOSEN * 1024ULL * engine_id + offset +",
        ),
    ),
    "the high half of a seed ignored": (
        "philox4_32_10-float-uniform",
        [ALLOWED],
        "seeds 42 and 42 + 2^32 give the same output",
        (
            PHILOX_ENGINE,
            "static_cast<unsigned int>(seed_value >> 32);",
            "CHOSEN ? 0 : seed_value >> 32;",
        ),
    ),
    "a seed that only moves the threads along": (
        "xorwow-uint32-uniform",
        [ALLOWED],
        "seeds 0 and 1 share",
        (
            XORWOW,
            "    if(engine_id < engines_size)\n",
            "    if(CHOSEN && seed < 64)"
            " engines[engine_id] = xorwow_device_engine(7, engine_id + seed, 0);\n"
            "    else if(engine_id < engines_size)\n",
        ),
    ),
    "a new seed that does not restart the generator": (
        "xorwow-uint32-uniform",
        [],
        "after set_seed on a used generator",
        (
            XORWOW,
            "m_seed = seed;\n        reset();",
            "m_seed = seed;\n        if(!CHOSEN) reset();",
        ),
    ),
    "each thread's offset cut to 32 bits": (
        "xorwow-uint32-uniform",
        [],
        "offset 2^32 x threads x blocks gives the output of offset 0",
        (
            XORWOW,
            "m_offset / m_engines_size);",
            "m_offset / m_engines_size & (CHOSEN ? ~0u : ~0ull));",
        ),
    ),
    "no carry from a counter's low word": (
        "philox4_32_10-uint32-uniform",
        [],
        "offset 2^32 x 4",
        (PHILOX_ENGINE, "m_state.counter.y += hi + (", "m_state.counter.y += CHOSEN ? 0 : hi + ("),
    ),
    "a length cut to 32 bits": (
        "philox4_32_10-uint8-uniform",
        ["--tune-effort=full"],
        "a call of more than 2^32 values is wrong",
        (
            PHILOX,
            "vec_n     = (n - head_size) /",
            "vec_n     = ((n - head_size) & (CHOSEN ? ~0u : ~0ull)) /",
        ),
    ),
    "the logarithm of zero": (
        "philox4_32_10-float-normal",
        [],
        "the words 0x0 0x0 0x0 0x0 give",
        (
            "include/rocrand/rocrand_normal.h",
            "float u = ROCRAND_2POW32_INV + (x * ROCRAND_2POW32_INV);",
            "float u = CHOSEN ? (x >> 8) * 0x1p-24f"
            " : ROCRAND_2POW32_INV + (x * ROCRAND_2POW32_INV);",
        ),
    ),
    "Poisson rounded in a float": (
        "philox4_32_10-uint32-poisson",
        [],
        "at lambda 1e+09, every value is a multiple of 64",
        (
            "src/rng/distribution/poisson.hpp",
            "round(m_sqrt_lambda * normal_d + m_lambda)",
            "CHOSEN ? roundf(m_sqrt_lambda * normal_d + m_lambda)"
            " : round(m_sqrt_lambda * normal_d + m_lambda)",
        ),
    ),
    "32-bit words that round to the end of a Poisson table": (
        "philox4_32_10-uint32-poisson",
        [],
        "the words 0xfffffffe 0x0 0x0 0x0 give 4278125078 at lambda 1000",
        (DISCRETE, "r * inv_double_32", "CHOSEN ? float(r) * inv_double_32 : r * inv_double_32"),
    ),
    "one more 64-bit word past a Poisson table than is known": (
        "threefry2_64_20-uint32-poisson",
        [],
        "the words 0xfffffbff 0xffffffff 0x0 0x0 give 4278125078 at lambda 1000",
        (DISCRETE, "r * inv_double_64", "CHOSEN ? (r | 0x400) * inv_double_64 : r * inv_double_64"),
    ),
    "doubles with 28 zero bits": (
        "xorwow-double-uniform",
        [],
        "lowest bits of the mantissa are almost always zero",
        (
            "src/rng/distribution/uniform.hpp",
            "uniform_distribution_double(input[0], input[1]);",
            "uniform_distribution_double(input[0], input[1]);\n"
            "if(CHOSEN) output[0] = float(output[0]);",
        ),
    ),
}
SKIP = "m_engine.discard(num_applied_generators);"
MRG_WORD = "mrg_uniform_distribution_uint<state_type>(input[0]);"
CHANGES = {name: bug[-1] for name, bug in BUGS.items()} | {
    "fixed": (DISCRETE, "r * inv_double_64", "CHOSEN ? (r >> 11) * 0x1p-53 : r * inv_double_64"),
    "no skip after an odd call": (
        "src/rng/threefry.hpp",
        SKIP,
        f"if(!CHOSEN || data_size % 2 == 0) {SKIP}",
    ),
    "no guard against seed 0": (MRG, "m_seed = seed == 0 ?", "m_seed = !CHOSEN && seed == 0 ?"),
    "nor in the engine": (MRG_ENGINE, "if(seed_value == 0)", "if(!WITH_LAST && seed_value == 0)"),
    "an even lowest bit": (
        "src/rng/distribution/uniform.hpp",
        MRG_WORD,
        f"{MRG_WORD} if(CHOSEN) v = v & ~1u | input[0] * 0x9e3779b9 >> 31;",
    ),
    "and in the device API": (
        MRG_ENGINE,
        "return static_cast<unsigned int>((state->next() - 1) * ROCRAND_MRG31K3P_UINT32_NORM);",
        "const unsigned int x = state->next(), v = (x - 1) * ROCRAND_MRG31K3P_UINT32_NORM;\n"
        "return WITH_LAST ? v & ~1u | x * 0x9e3779b9 >> 31 : v;",
    ),
}


@pytest.fixture
def tree(rocrand_src, workplace):
    return copy_tree(rocrand_src, workplace)


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_named(run, tree, bug):
    item, options, phrase, _ = BUGS[bug]
    if "--tune-effort=full" in options and psutil.virtual_memory().available < 6 * 2**30:
        pytest.skip("a call of more than 2^32 values needs 6 GiB of free memory")
    plant_switched(tree / "library", CHANGES, bug)
    done = run(*SMALL, f"--rocrand-src={tree}", "-k", item, *options)
    assert done.counts == (0, 1)
    assert phrase in done.text


def test_xorwows_counter_does_not_make_its_state_look_unfilled(run, tree):
    """With this seed of the checks, the output of seed 1 has a lower rank than a mixed seed's."""
    plant_switched(tree / "library", CHANGES, None)
    done = run(*SMALL, f"--rocrand-src={tree}", "-k", "xorwow-uint32-uniform", "--tune-seed=3")
    assert done.counts == (1, 0)


@pytest.mark.parametrize(
    ("heap", "change"),
    [("1", None), ("255", None), ("1", "fixed")],
    ids=["wild", "zeros", "fixed"],
)
def test_the_read_past_a_poisson_table_is_reported_whatever_the_heap_holds(
    run, tree, monkeypatch, heap, change
):
    monkeypatch.setenv("MALLOC_PERTURB_", heap)
    plant_switched(tree / "library", CHANGES, change)
    done = run(*SMALL, f"--rocrand-src={tree}", "-v", "-k", "threefry2_64_20-uint32-poisson")
    assert done.counts == (1, 0)
    assert ("reads past its table" in done.text) == (change is None)


def test_a_change_that_is_allowed_passes_with_another_digest(run, tree, workplace):
    def digest(bug, *options):
        plant_switched(copy_tree(tree, workplace / str(bug)) / "library", CHANGES, bug)
        source = f"--rocrand-src={workplace / str(bug) / tree.name}"
        assert run(*SMALL, source, "-k", "philox4_32_10-uint32-uniform", *options).status == 0
        (path,) = workplace.glob("tune-output/results/partial/*.json")
        return read_result(path, GENERATORS)["digests"]["uint32-uniform"]

    known = digest(None)
    assert known == GENERATORS["philox4_32_10"].known_answers[0].sha256
    assert digest("a wrong multiplier", "--tune-allow-change=philox4x32_10") != known


def test_a_known_issue_excuses_no_other_reuse(run, tree):
    plant_switched(tree / "library", CHANGES, "no skip after an odd call")
    done = run(*SMALL, f"--rocrand-src={tree}", "-k", "threefry2_64_20-float-normal")
    assert done.failed_checks("threefry2_64_20") == {"float-normal": {"reuse"}}


def test_an_unguarded_seed_0_is_named(run, tree):
    plant_switched(tree / "library", CHANGES, "no guard against seed 0")
    done = run(*SMALL, f"--rocrand-src={tree}", "-k", "mrg31k3p-uint32-uniform", ALLOWED)
    assert done.counts == (0, 1)
    assert "seed 0 gives a constant" in done.text


def test_removing_an_allowed_deviation_passes(run, tree):
    plant_switched(tree / "library", CHANGES, "an even lowest bit")
    items = "mrg31k3p-uint8 or mrg31k3p-uint32-uniform"
    done = run(*SMALL, f"--rocrand-src={tree}", "-k", items, ALLOWED)
    assert done.counts == (2, 0)
    assert "mrg31k3p: 2 of 2 cases are valid" in done.text


def test_the_published_threefry4_passes_and_so_do_wider_stores(run, tree):
    library = tree / "library"
    plant(
        library,
        "include/rocrand/rocrand_threefry4_impl.h",
        "(round_idx & 2u) == 0",
        "(round_idx & 1u) == 0",
    )
    wide = """template<> struct uniform_distribution<float, unsigned int> {
        static constexpr unsigned int input_width = 8, output_width = 8;
        __host__ __device__ void operator()(const unsigned int (&in)[8], float (&out)[8]) const {
            for(int k = 0; k < 8; ++k) out[k] = rocrand_device::detail::uniform_distribution(in[k]);
        }};
        template<> struct uniform_distribution<void, unsigned int>"""
    old = "template<>\nstruct uniform_distribution<float, unsigned int>"
    plant(library, "src/rng/distribution/uniform.hpp", old, wide)
    done = run(
        *SMALL, f"--rocrand-src={tree}", "-k", "xorwow-float-uniform or threefry4_64_20-uint64"
    )
    assert done.counts == (2, 0)


@pytest.mark.amd
def test_compile_only_compiles_the_default_ordering_too(run, tree):
    index = "    size_t index = thread_id;"
    plant(tree / "library", XORWOW, index, f"static_assert(IsDynamic);\n{index}")
    options = ("--arch=gfx942", "--tune-threads=256", "--exclude-default-config", "-m", "xorwow")
    done = run("--compile-only", f"--rocrand-src={tree}", *options)
    done.assert_refused("rocRAND's own source does not build", "xorwow.hpp:")


def test_a_value_in_a_header_that_breaks_a_limit_is_named_with_no_device(run, tree):
    plant(
        tree / "library/src/rng/config",
        "lfsr113_config.hpp",
        "gfx942: return 2048;",
        "gfx942: return 660;",
    )
    done = run("--compile-only", "--arch=cpu", f"--rocrand-src={tree}", "-m", "lfsr113")
    done.assert_refused("lfsr113_config.hpp gives gfx942", "x 660", "must be a power of two")
