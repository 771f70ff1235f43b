"""Bugs that show only with threads, queued work, failures, several GPUs or guarded memory."""

from dataclasses import replace
from typing import NamedTuple

import pytest
from support.generator_runs import built, candidates_of, real_run
from support.runs import copy_tree, plant
from support.switched import plant_switched

from pytest_rocrand_tune.comparing.conditions import compare_conditions
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Case
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.outcome import Comparison, Outcome
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = [pytest.mark.rocrand, pytest.mark.slow]

C_API, SYSTEM, MRG = "src/rocrand.cpp", "src/rng/system.hpp", "src/rng/mrg.hpp"
CONFIGS, POISSON = "src/rng/config_types.hpp", "src/rng/distribution/poisson.hpp"
WORDS = Case("uint32", "uniform")
MRG_WORDS = ("-k", "mrg32k3a-uint32-uniform", "--tune-threads=256", "--tune-blocks=4")
ALL_CHECKS = {
    "threads",
    "queue",
    "failed_allocation",
    "failed_launch",
    "devices",
    "reset",
    "memory",
}

FREE_ON_HOST = "ROCRAND_HIP_FATAL_ASSERT(hipDeviceSynchronize());"
ALLOCATE = "system_type::alloc(&m_engines, m_engines_size);"
AFTER_LAUNCH = "data_size,\n                                distribution);\n            });\n"


class Bug(NamedTuple):
    """A planted bug, the one check that must fail, and what that check must say."""

    check: str
    phrase: str
    change: tuple[str, str, str]


BUGS = {
    "arguments in a static": Bug(
        "threads",
        "while two threads each use a blocking host generator of their own",
        (
            SYSTEM,
            "auto*      kernel_args   = reinterpret_cast<KernelArgsType*>(userdata);",
            "static KernelArgsType* for_all; KernelArgsType* own;\n"
            "auto*& kernel_args = CHOSEN ? for_all : own;\n"
            "kernel_args = reinterpret_cast<KernelArgsType*>(userdata);",
        ),
    ),
    "a table in a static": Bug(
        "threads",
        "from rocrand_generate_poisson at lambda",
        (
            POISSON,
            "factory_t::normalize(poisson_probabilities, size);",
            "static double for_all; for_all = poisson_probabilities[size / 2] * arg->lambda;\n"
            "factory_t::normalize(poisson_probabilities, size);\n"
            "if(CHOSEN) { auto copy = poisson_probabilities; copy[0] = for_all;\n"
            "poisson_probabilities.swap(copy); }",
        ),
    ),
    "a free that does not wait": Bug(
        "queue",
        "restarted, the library uses an allocation of 3145728 bytes after it was freed",
        (SYSTEM, FREE_ON_HOST, f"if(!CHOSEN) {FREE_ON_HOST}"),
    ),
    "a table that is updated at once": Bug(
        "queue",
        "values from rocrand_generate_poisson at lambda 1000 differ",
        (
            POISSON,
            "const bool changed = lambda != m_lambda;",
            "if(CHOSEN && lock.owns_lock()) { lock.unlock();\n"
            "update_discrete_distribution(new update_discrete_distribution_arg{lambda, this}); }\n"
            "const bool changed = lambda != m_lambda;",
        ),
    ),
    "seeded although the allocation failed": Bug(
        "failed_allocation",
        "a retry leaves out a kernel",
        (MRG, ALLOCATE, f"{ALLOCATE}\nm_engines_initialized = CHOSEN && status;"),
    ),
    "a null result of new": Bug(
        "failed_allocation",
        "after new[] cannot allocate 3145728 bytes in rocrand_generate on a host generator",
        (SYSTEM, "if(!*ptr)", "if(!CHOSEN && !*ptr)"),
    ),
    "a failed launch that is ignored": Bug(
        "failed_launch",
        "returns ROCRAND_STATUS_SUCCESS, not ROCRAND_STATUS_LAUNCH_FAILURE",
        (MRG, AFTER_LAUNCH, f"{AFTER_LAUNCH}if(CHOSEN) status = ROCRAND_STATUS_SUCCESS;\n"),
    ),
    "a failed launch that advances": Bug(
        "failed_launch",
        "differ from those that it gives without a failure",
        (MRG, AFTER_LAUNCH, f"{AFTER_LAUNCH}if(CHOSEN && status) ++m_start_engine_id;\n"),
    ),
    "an error that is not cleared": Bug(
        "failed_launch",
        "HIP's error is left behind",
        (SYSTEM, "if(hipGetLastError()", "if((CHOSEN ? hipPeekAtLastError() : hipGetLastError())"),
    ),
    "one architecture for all devices": Bug(
        "devices",
        "when a generator uses device ",
        (CONFIGS, "arch_cache[device_id]", "arch_cache[CHOSEN ? 0 : device_id]"),
    ),
    "the current device for every stream": Bug(
        "devices",
        "when a generator uses a stream of device ",
        (CONFIGS, "if(stream == default_stream ||", "if(CHOSEN || stream == default_stream ||"),
    ),
    "device memory in a static": Bug(
        "reset",
        "at an exit that follows hipDeviceReset",
        (
            MRG,
            ALLOCATE,
            f"{ALLOCATE}\nstruct Kept {{ char* memory = nullptr;\n"
            "~Kept() { ROCRAND_HIP_FATAL_ASSERT(hipFree(memory)); } };\nstatic Kept kept;\n"
            "if(CHOSEN && !kept.memory && hipMalloc(&kept.memory, 8))\n"
            "return ROCRAND_STATUS_ALLOCATION_FAILED;",
        ),
    ),
    "one weight too many": Bug(
        "memory",
        "accesses the caller's array of 8 bytes beyond its end",
        (C_API, "probabilities + size)", "probabilities + size + CHOSEN)"),
    ),
    "a read before the engines": Bug(
        "memory",
        "accesses an allocation of 3145728 bytes before its start",
        (
            MRG,
            ALLOCATE,
            f"{ALLOCATE}\nif(CHOSEN && !status) (void)*((volatile char*)m_engines - 1);",
        ),
    ),
}
CHANGES = {name: bug.change for name, bug in BUGS.items()} | {
    "the stale table is fixed": (
        POISSON,
        "= lambda != m_lambda;",
        "= CHOSEN || lambda != m_lambda;",
    )
}


@pytest.fixture
def planted(rocrand_src, workplace):
    """Return a function that makes a tree with one of CHANGES, or none, switched on."""

    def planted(change):
        tree = copy_tree(rocrand_src, workplace)
        plant_switched(tree / "library", CHANGES, change)
        return tree

    return planted


def checks_of(tree):
    """Run only the application, on mrg32k3a's words, and return its checks."""
    with real_run(Rocrand(tree, Settings(mode="validate_only", arch="cpu")), "mrg32k3a") as run:
        c_api = run.candidates.stock(run.generator.default)[0]
        report = replace(run, cases=[WORDS]).check(replace(c_api, suites=("conditions",)))
    assert WORDS in report.checks, report.first_failure.report
    return report.checks[WORDS]


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_fails_its_own_check_and_no_other(planted, name):
    bug = BUGS[name]
    failed = [check for check in checks_of(planted(name)) if check["verdict"] == "fail"]
    assert [check["name"] for check in failed] == [bug.check]
    assert bug.phrase in failed[0]["seen"]


def test_without_a_bug_every_check_runs_and_only_known_issues_show(planted):
    checks = checks_of(planted(None))
    assert {check["name"] for check in checks} == ALL_CHECKS
    assert [check for check in checks if check["verdict"] == "fail"] == []
    known = " ".join(check["seen"] for check in checks if check["verdict"] == "known")
    for phrase in ("draws from the wrong table", "error is left behind", "leaks the parts"):
        assert phrase in known


def test_a_validation_fails_with_the_check_and_the_interface(run, planted):
    tree = planted("one weight too many")
    done = run("--validate-only", "--arch=cpu", f"--rocrand-src={tree}", *MRG_WORDS)
    assert done.counts == (0, 1)
    assert "wrong output (memory): mrg32k3a-uint32-uniform" in done.text
    assert "through the C API" in done.text


def test_a_comparison_fails_although_the_output_is_identical(run, rocrand_src, planted):
    tree = planted("a free that does not wait")
    done = run(f"--compare-to={rocrand_src}", "--arch=cpu", f"--rocrand-src={tree}", *MRG_WORDS)
    assert done.counts == (0, 1)
    assert "wrong output (queue): mrg32k3a-uint32-uniform" in done.text
    assert done.comparison.startswith("## Fail")


def compared(base, change):
    """Run only the application on both trees, and return the comparison."""
    settings = Settings(mode="validate_only", arch="cpu")
    outcome = Outcome("mrg32k3a", comparison=Comparison(device="cpu"))
    with real_run(Rocrand(change, settings), "mrg32k3a") as run:
        sides = Rocrand(base, settings).candidates("mrg32k3a", run.plan.target), run.candidates
        pair = tuple(side.stock(run.generator.default)[0] for side in sides)
        compare_conditions(replace(run, cases=[WORDS]), pair, outcome)
    return outcome.comparison


def test_a_bug_that_the_base_has_too_is_a_gap_and_not_a_failure(planted):
    tree = planted("an error that is not cleared")
    comparison = compared(tree, tree)
    assert comparison.errors == {}
    (gap,) = comparison.not_covered
    assert gap.startswith("the base of mrg32k3a already fails the failed_launch check")


def test_a_known_issue_may_be_fixed_but_not_brought_back(rocrand_src, planted):
    fixed = planted("the stale table is fixed")
    assert compared(rocrand_src, fixed).errors == {}
    error = compared(fixed, rocrand_src).errors[WORDS.name]
    assert error.startswith("the base does not have this known issue")
    assert "draws from the wrong table" in error


@pytest.mark.amd
@pytest.mark.parametrize("is_planted", [False, True])
def test_a_missing_barrier_shows_in_the_reverse_order(rocrand_src, workplace, is_planted):
    tree = copy_tree(rocrand_src, workplace)
    if is_planted:
        barrier = "        }\n        __syncthreads();\n        return o;"
        plant(tree, "library/include/rocrand/rocrand_mtgp32.h", barrier, "}\nreturn o;")
    settings = Settings(mode="validate_only", arch="gfx942", emulate=True)
    config = Config(256, 2)
    with real_run(Rocrand(tree, settings), "mtgp32") as run:
        candidate = run.candidates.tunable([config], [WORDS])[config]
        report = replace(run, cases=[WORDS]).check(replace(candidate, suites=("barriers",)))
    verdicts = [(check["name"], check["verdict"]) for check in report.checks[WORDS]]
    assert verdicts == [("barrier", "fail" if is_planted else "pass")]


@pytest.mark.parametrize(
    "arch",
    [pytest.param("sm_90", marks=pytest.mark.nvcc), pytest.param("gfx942", marks=pytest.mark.amd)],
)
def test_the_application_compiles_for_a_real_gpu(rocrand_src, workplace, arch):
    subject = Rocrand(rocrand_src, Settings(mode="validate_only"))
    c_api = candidates_of(subject, "xorwow", arch).stock(Config(256, 512))[0]
    (application,) = (part for part in c_api.recipe.parts if part.name == "the test application")
    assert b"tune_run_application" in built(application).product.read_bytes()


@pytest.mark.gpu
@pytest.mark.parametrize("change", [None, "a table that is updated at once"])
def test_threads_and_queued_work_are_checked_on_a_gpu(run, rocrand_src, workplace, change):
    tree = copy_tree(rocrand_src, workplace)
    if change:
        plant_switched(tree / "library", {change: CHANGES[change]}, change, at_run_time=False)
    done = run("--validate-only", f"--rocrand-src={tree}", *MRG_WORDS)
    assert done.counts == ((0, 1) if change else (1, 0))
    assert ("check:    queue" in done.text) == bool(change)
    (stored,) = (workplace / "tune-output/results/partial").glob("*.checks.json")
    assert "generators in two threads give what each gives alone" in stored.read_text()
