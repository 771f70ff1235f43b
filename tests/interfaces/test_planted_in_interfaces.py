"""A bug in rocRAND's C API, C++ wrapper or device API fails an item, and the interface is named."""

from typing import NamedTuple

import pytest
from support.runs import copy_tree
from support.switched import plant_switched

pytestmark = [pytest.mark.rocrand, pytest.mark.slow]

SMALL = ("--validate-only", "--arch=cpu", "--tune-threads=256", "--tune-blocks=4")
C_API, WRAPPER = "src/rocrand.cpp", "include/rocrand/rocrand.hpp"
PHILOX, MRG = "src/rng/philox4x32_10.hpp", "src/rng/mrg.hpp"
PHILOX_WORDS, MRG_WORDS = "philox4_32_10-uint32-uniform", "mrg32k3a-uint32-uniform"
PHILOX_STATE = "include/rocrand/rocrand_philox4x32_10.h"
PHILOX_MOVE = "philox4x32_10_engine&& rhs) noexcept : m_generator(rhs.m_generator)\n    {\n"


class Bug(NamedTuple):
    """A planted bug, and what the report of the failed item must say about it."""

    item: str
    check: str
    interface: str
    phrase: str
    change: tuple[str, str, str]


BUGS = {
    "mean and deviation swapped": Bug(
        "philox4_32_10-half-log_normal",
        "moments",
        "C API",
        "expected: mean 0.25 and standard deviation 0.5",
        (
            C_API,
            "return generator->generate_log_normal_half(",
            "if(CHOSEN) std::swap(mean, stddev);\nreturn generator->generate_log_normal_half(",
        ),
    ),
    "a tail that only the default ordering skips": Bug(
        "mrg32k3a-uint8-uniform",
        "written",
        "C API",
        "not written",
        (MRG, "if(tail_size > 0)", "if(tail_size > 0 && (IsDynamic || !CHOSEN))"),
    ),
    "an ordering refused": Bug(
        PHILOX_WORDS,
        "status",
        "C API",
        "(ROCRAND_ORDERING_PSEUDO_DYNAMIC) on a device generator returns ROCRAND_STATUS_OUT_OF",
        (PHILOX, "if(!system_type::is_device() &&", "if((CHOSEN || !system_type::is_device()) &&"),
    ),
    "a lambda of zero accepted": Bug(
        PHILOX_WORDS,
        "status",
        "C API",
        "rocrand_generate_poisson at lambda 0 on a device generator returns ROCRAND_STATUS_SUCCESS",
        (C_API, "if(lambda <= 0.0)", "if(CHOSEN && lambda == 0) lambda = 1;\nif(lambda <= 0.0)"),
    ),
    "an offset that a used generator ignores": Bug(
        PHILOX_WORDS,
        "restart",
        "C API",
        "after rocrand_set_offset(1001) on a used generator",
        (
            "src/rng/generator_type.hpp",
            "m_offset = offset;\n        reset();",
            "m_offset = offset;\n        if(!CHOSEN) reset();",
        ),
    ),
    "another seed for zero": Bug(
        MRG_WORDS,
        "default_seed",
        "C API",
        "expected: the values of the seed 12345",
        (MRG, "seed == 0 ? get_default_seed()", "seed == 0 ? get_default_seed() + CHOSEN"),
    ),
    "engines leaked at each new seed": Bug(
        MRG_WORDS,
        "leak",
        "C API",
        "bytes stay allocated after rocrand_set_ordering",
        (
            MRG,
            "system_type::free(m_engines);\n        }\n        rocrand_status",
            "if(!CHOSEN) system_type::free(m_engines);\n        }\n        rocrand_status",
        ),
    ),
    "a stream that is not kept": Bug(
        PHILOX_WORDS,
        "stream",
        "C API",
        "rocrand_generate on a device generator sends a kernel to another stream",
        (PHILOX, "base_type::set_stream(stream);", "if(!CHOSEN) base_type::set_stream(stream);"),
    ),
    "a wait that no graph can capture": Bug(
        "philox4_32_10-float-uniform",
        "graph",
        "C API",
        "rocrand_generate_uniform calls hipDeviceSynchronize",
        (
            C_API,
            "return generator->generate_uniform_float(",
            "if(CHOSEN) (void)hipDeviceSynchronize();\nreturn generator->generate_uniform_float(",
        ),
    ),
    "a table that begins elsewhere": Bug(
        PHILOX_WORDS,
        "table",
        "C API",
        "rocrand_create_poisson_distribution(0.5) holds",
        (
            C_API,
            "calculate_poisson_probabilities(lambda, size, offset);",
            "calculate_poisson_probabilities(lambda, size, offset);\noffset += CHOSEN;",
        ),
    ),
    "a move that keeps the generator": Bug(
        PHILOX_WORDS,
        "move",
        "C++ wrapper",
        "destroys a generator 2 times",
        (WRAPPER, PHILOX_MOVE, f"{PHILOX_MOVE}if(CHOSEN) return;\n"),
    ),
    "another default lambda": Bug(
        "philox4_32_10-uint32-poisson",
        "wrapper_calls",
        "C++ wrapper",
        "calls rocrand_generate_poisson(4096, 12, 2)",
        (
            WRAPPER,
            "poisson_distribution(double mean = 1.0)",
            "poisson_distribution(double mean = 1.0 + CHOSEN)",
        ),
    ),
    "a saved normal that sticks": Bug(
        "philox4_32_10-float-normal",
        "saved_half",
        "device API",
        "in rocrand_normal, ",
        (
            "include/rocrand/rocrand_common.h",
            "engine->m_state.boxmuller_float_state = 0;",
            "engine->m_state.boxmuller_float_state = CHOSEN;",
        ),
    ),
    "a subsequence of one step": Bug(
        MRG_WORDS,
        "skipahead",
        "device API",
        "skipahead_subsequence(1)",
        (
            "include/rocrand/rocrand_mrg32k3a.h",
            "return state->discard_subsequence(subsequence);",
            "if(CHOSEN) state->discard(subsequence); else state->discard_subsequence(subsequence);",
        ),
    ),
    "Poisson one too high between its thresholds": Bug(
        "philox4_32_10-uint32-poisson",
        "moments",
        "device API",
        "in rocrand_poisson, at lambda 64,",
        (
            "include/rocrand/rocrand_poisson.h",
            "return static_cast<Result_Type>(n);",
            "return static_cast<Result_Type>(n + CHOSEN);",
        ),
    ),
    "a quad form that repeats a value": Bug(
        "philox4_32_10-uint32-poisson",
        "form",
        "device API",
        "in rocrand_discrete4, ",
        ("include/rocrand/rocrand_discrete.h", "alias(u4.w,", "alias(CHOSEN ? u4.x : u4.w,"),
    ),
    "distributions that are equal whatever their deviations": Bug(
        "philox4_32_10-double-normal",
        "wrapper_calls",
        "C++ wrapper",
        "the wrapper violates `distribution != other",
        (WRAPPER, "m_stddev == other.m_stddev;", "(CHOSEN || m_stddev == other.m_stddev);"),
    ),
    "one message for two errors": Bug(
        PHILOX_WORDS,
        "wrapper_calls",
        "C++ wrapper",
        "the wrapper violates `message_is_unique`",
        (WRAPPER, '"Kernel launch failure"', 'CHOSEN ? "Success" : "Kernel launch failure"'),
    ),
    "no carry into the last word of a counter": Bug(
        PHILOX_WORDS,
        "skipahead",
        "device API",
        "after rocrand_init(seed, 4294967295, 9223372036854775803)",
        (PHILOX_STATE, "counter.w += add;", "if(!CHOSEN) counter.w += add;"),
    ),
    "a flag that no constructor sets": Bug(
        PHILOX_WORDS,
        "initial_state",
        "device API",
        "from a rocrand_state_philox4x32_10 that is constructed in used memory",
        (
            PHILOX_STATE,
            "m_state.boxmuller_double_state = 0;",
            "if(!CHOSEN) m_state.boxmuller_double_state = 0;",
        ),
    ),
    "a call operator that skips a value": Bug(
        MRG_WORDS,
        "member",
        "device API",
        "with operator() of rocrand_state_mrg32k3a",
        (
            "include/rocrand/rocrand_mrg32k3a.h",
            "return this->next();",
            "#ifndef ROCRAND_DETAIL_BM_NOT_IN_STATE\nif(CHOSEN) next();\n#endif\nreturn next();",
        ),
    ),
    "two draws in an order that C++ does not specify": Bug(
        "philox4_32_10-double-uniform",
        "compiler",
        "device API",
        "in rocrand_uniform_double, when g++ builds it for the host",
        (
            "include/rocrand/rocrand_uniform.h",
            "rocrand_uniform_double(rocrand_state_philox4x32_10* state)\n{",
            "rocrand_uniform_double(rocrand_state_philox4x32_10* state)\n{\nif(CHOSEN) return "
            "rocrand_device::detail::uniform_distribution_double(rocrand(state), rocrand(state));",
        ),
    ),
}
CHANGES = {name: bug.change for name, bug in BUGS.items()} | {
    "fixed": (
        "include/rocrand/rocrand_common.h",
        "float get_double(Engine* engine)\n    {",
        "double get_double(Engine* engine)\n    {\n"
        "if(!CHOSEN) engine->m_state.boxmuller_double = float(engine->m_state.boxmuller_double);",
    )
}


@pytest.fixture
def validate(run, rocrand_src, workplace):
    """Return a function that validates some items with one of CHANGES switched on."""

    def validate(change, items):
        tree = copy_tree(rocrand_src, workplace)
        plant_switched(tree / "library", CHANGES, change)
        return run(*SMALL, f"--rocrand-src={tree}", "-v", "-k", items)

    return validate


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_named_with_its_interface(validate, name):
    bug = BUGS[name]
    done = validate(name, bug.item)
    assert done.counts == (0, 1)
    assert f"check:    {bug.check}\n" in done.text
    assert f"through the {bug.interface}, seed" in done.text
    assert bug.phrase in done.text


@pytest.mark.parametrize("change", [None, "fixed"])
def test_the_saved_double_is_a_known_issue_until_it_is_fixed(validate, change):
    done = validate(change, "philox4_32_10-double-normal")
    assert done.counts == (1, 0)
    assert "through the C API, the C++ wrapper and the device API" in done.text
    assert ("has only a float's precision" in done.text) == (change is None)
