"""A bug that is planted in the bundled kernels fails its item, and in the right check."""

import pytest
from support.runs import ON_CPU_AND_GPU, changed_kernels
from support.switched import switched_kernels

STORE = "*reinterpret_cast<Vector*>(data + at) = values;"
OUTPUT = "const Output output{"
OPEN = "streams.open(first_lane + thread)"
CLOSE = "streams.close(first_lane + thread, states[thread]);"
NEXT = "return {{engine.next()}};"


def before_store(code):
    """Return a change that runs `code` on each vector `v` of values before it is stored."""
    replacement = f"Vector v = values; {code} *(Vector*)(data + at) = v; return;"
    return "output.hpp", STORE, f"if (CHOSEN) {{ {replacement} }} {STORE}"


def after_draw(code):
    """Return a change that runs `code` on each vector `v` of random bits that an engine gives."""
    replacement = f"Vector v = engine.next(); {code} return {{{{v}}}};"
    return "state_streams.hpp", NEXT, f"if (CHOSEN) {{ {replacement} }} {NEXT}"


def load_state_of(lane):
    """Return a change in which lane 1234 loads the state of another lane."""
    replacement = f"CHOSEN && first_lane + thread == 1234 ? streams.open({lane})"
    return "thread_sequence.hpp", OPEN, f"{replacement} : {OPEN}"


WORDS, NORMAL, POISSON = "uint32-uniform", "float-normal", "uint32-poisson"

# Each bug has the case to run, the check that must fail, and the change that plants it.
BUGS = {
    "constant output": (
        "float-uniform",
        "shared_stream",
        before_store("for (u32& w : v.word) w = 0x3f000000;"),
    ),
    "one unwritten element": (
        "uint8-uniform",
        "written",
        ("generator.hpp", OUTPUT, f"if (CHOSEN && count > 1) count -= count % 2; {OUTPUT}"),
    ),
    "one element past the end": (
        "half-normal",
        "bounds",
        ("generator.hpp", OUTPUT, f"if (CHOSEN) count += count > 999; {OUTPUT}"),
    ),
    "a stuck bit": ("uint16-uniform", "bit_balance", before_store("v.word[2] |= 1u << 19;")),
    "a stuck bit in one thread": (
        WORDS,
        "stuck_bit",
        before_store("if (at / 16 % (64 * 32) == 77) for (u32& w : v.word) w &= ~4u;"),
    ),
    "an ignored seed": (
        NORMAL,
        "seed",
        ("generator.hpp", "sequence_(seed,", "sequence_(CHOSEN ? 42 : seed,"),
    ),
    # Both threads are in one warp. Between blocks this is a data race, whose symptom would vary.
    "one thread loads another's state": (POISSON, "shared_stream", load_state_of(1233)),
    "one thread seeded like another": (
        "half-normal",
        "shared_stream",
        (
            "state_streams.hpp",
            "jump(states[i]);",
            "CHOSEN && target + i == 1234 ? states[56] : jump(states[i]);",
        ),
    ),
    "streams one step apart": (
        WORDS,
        "shared_stream",
        (
            "state_streams.hpp",
            "Engine::stream_jump();",
            "CHOSEN ? Jump::steps(Engine::vector_steps) : Engine::stream_jump();",
        ),
    ),
    "1% of threads lose their state": (
        "double-uniform",
        "continuation",
        ("thread_sequence.hpp", CLOSE, f"if (!CHOSEN || (first_lane + thread) % 100 != 7) {CLOSE}"),
    ),
    "sigma off by 2%": (
        "half-log_normal",
        "moments",
        (
            "distributions.hpp",
            "Real(deviation * unit)",
            "Real(deviation * unit * (CHOSEN ? 1.02 : 1))",
        ),
    ),
    "lambda off by 1%": (
        POISSON,
        "moments",
        ("generator.hpp", "get(lambda,", "get(CHOSEN && lambda < 100 ? lambda * 1.01 : lambda,"),
    ),
    "one NaN": (NORMAL, "range", before_store("if (at == 4096) v.word[1] = 0x7fc00000;")),
    "clipped tails": (
        NORMAL,
        "tails",
        before_store("for (u32& w : v.word) if (int(w) > 0x40f00000) w = 0x40e00000;"),
    ),
    "correlated neighbours": (
        "float-uniform",
        "correlation",
        after_draw("if (v.word[2] % 16 == 0) v.word[1] = v.word[0];"),
    ),
    "an offset cut to 32 bits": (
        WORDS,
        "offset",
        ("generator.hpp", " offset, blocks_)", " CHOSEN ? u32(offset) : offset, blocks_)"),
    ),
}
CHANGES = {
    "a state from an earlier block": load_state_of(56),
    **{bug: change for bug, (_, _, change) in BUGS.items()},
}
LAUNCH = ("--tune-threads=64", "--tune-blocks=32")


def failed_checks(run, case, *options):
    """Validate one case of xorwow, which must fail, and return the names of its failed checks."""
    result = run("--validate-only", "-k", f"xorwow-{case}", *LAUNCH, *options)
    assert (result.status, result.counts) == (1, (0, 1))
    failed = result.failed_checks()[case]
    for check in failed:
        assert f"check:    {check}" in result.text
    return failed


@pytest.mark.parametrize("platform", ON_CPU_AND_GPU)
@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_found(run, workplace, bug, platform):
    case, check, _ = BUGS[bug]
    kernels = switched_kernels(workplace, CHANGES, bug, at_run_time="--arch=cpu" in platform)
    assert check in failed_checks(run, case, kernels, *platform)


@pytest.mark.usefixtures("one_core")  # With one core, the blocks run in order.
def test_a_state_that_is_loaded_after_its_owner_used_it_is_found(run, workplace):
    kernels = switched_kernels(workplace, CHANGES, "a state from an earlier block")
    assert {"continuation", "shared_stream"} <= failed_checks(run, POISSON, kernels, "--arch=cpu")


def test_the_bugs_do_nothing_until_one_is_chosen(run, workplace):
    kernels = switched_kernels(workplace, CHANGES, None)
    assert run("--validate-only", "--arch=cpu", "-m", "xorwow", *LAUNCH, kernels).counts == (13, 0)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("case", "old", "new"),
    [
        (NORMAL, "shape, stream_);", "shape, nullptr);"),
        (NORMAL, "{ stream_ = stream; }", "{ if (!stream_ || !stream) stream_ = stream; }"),
        (POISSON, "get(lambda, stream_)", "get(lambda, nullptr)"),
    ],
    ids=["stream ignored", "change of stream ignored", "table on the default stream"],
)
def test_work_on_the_wrong_stream_is_found(run, workplace, case, old, new):
    kernels = changed_kernels(workplace, ("generator.hpp", old, new))
    assert failed_checks(run, case, kernels) == {"stream"}


@pytest.mark.long
def test_unchanged_kernels_pass_every_item(run):
    result = run("--validate-only", "--arch=cpu", *LAUNCH)
    assert (result.status, result.counts, result.headers) == (0, (145, 0), [])
    assert "KnownFinding" not in result.text
