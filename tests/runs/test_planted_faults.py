"""Faults planted in the bundled kernels fail their item, and for the right reason."""

import pytest
from support.runs import ON_CPU_AND_GPU, changed_kernels
from support.switched import switched_kernels

STORE = "*reinterpret_cast<Vector*>(data + at) = values;"
OUTPUT = "const Output output{"
OPEN = "streams.open(first_lane + thread)"
CLOSE = "streams.close(first_lane + thread, states[thread]);"
NEXT = "return {{engine.next()}};"


def stored(code):
    instead = f"Vector v = values; {code} *(Vector*)(data + at) = v; return;"
    return "output.hpp", STORE, f"if (CHOSEN) {{ {instead} }} {STORE}"


def drawn(code):
    instead = f"Vector v = engine.next(); {code} return {{{{v}}}};"
    return "state_streams.hpp", NEXT, f"if (CHOSEN) {{ {instead} }} {NEXT}"


def borrowed_from(lender):
    instead = f"CHOSEN && first_lane + thread == 1234 ? streams.open({lender})"
    return "thread_sequence.hpp", OPEN, f"{instead} : {OPEN}"


WORDS, NORMAL, POISSON = "uint32-uniform", "float-normal", "uint32-poisson"

# name: the case, the check that must fail, and the change
FAULTS = {
    "constant output": (
        "float-uniform",
        "shared_stream",
        stored("for (u32& w : v.word) w = 0x3f000000;"),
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
    "a stuck bit": ("uint16-uniform", "bit_balance", stored("v.word[2] |= 1u << 19;")),
    "a stuck bit in one thread": (
        WORDS,
        "stuck_bit",
        stored("if (at / 16 % (64 * 32) == 77) for (u32& w : v.word) w &= ~4u;"),
    ),
    "an ignored seed": (
        NORMAL,
        "seed",
        ("generator.hpp", "sequence_(seed,", "sequence_(CHOSEN ? 42 : seed,"),
    ),
    # Within one warp. Between blocks it is a data race, whose symptom varies from run to run.
    "one thread loads another's state": (POISSON, "shared_stream", borrowed_from(1233)),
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
    "one NaN": (NORMAL, "range", stored("if (at == 4096) v.word[1] = 0x7fc00000;")),
    "clipped tails": (
        NORMAL,
        "tails",
        stored("for (u32& w : v.word) if (int(w) > 0x40f00000) w = 0x40e00000;"),
    ),
    "correlated neighbours": (
        "float-uniform",
        "correlation",
        drawn("if (v.word[2] % 16 == 0) v.word[1] = v.word[0];"),
    ),
    "an offset cut to 32 bits": (
        WORDS,
        "offset",
        ("generator.hpp", " offset, blocks_)", " CHOSEN ? u32(offset) : offset, blocks_)"),
    ),
}
CHANGES = {
    "a state from an earlier block": borrowed_from(56),
    **{fault: change for fault, (_, _, change) in FAULTS.items()},
}
LAUNCH = ("--tune-threads=64", "--tune-blocks=32")


def failed_checks(run, case, *options):
    done = run("--validate-only", "-k", f"xorwow-{case}", *LAUNCH, *options)
    assert (done.status, done.counts) == (1, (0, 1))
    failed = done.failed_checks()[case]
    for check in failed:
        assert f"check:    {check}" in done.text
    return failed


@pytest.mark.parametrize("platform", ON_CPU_AND_GPU)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found(run, workplace, fault, platform):
    case, check, _ = FAULTS[fault]
    kernels = switched_kernels(workplace, CHANGES, fault, at_run_time="--arch=cpu" in platform)
    assert check in failed_checks(run, case, kernels, *platform)


@pytest.mark.usefixtures("one_core")  # so that the blocks run in order
def test_a_state_that_is_loaded_after_its_owner_used_it_is_found(run, workplace):
    kernels = switched_kernels(workplace, CHANGES, "a state from an earlier block")
    assert {"continuation", "shared_stream"} <= failed_checks(run, POISSON, kernels, "--arch=cpu")


def test_the_faults_do_nothing_until_one_is_chosen(run, workplace):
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
    done = run("--validate-only", "--arch=cpu", *LAUNCH)
    assert (done.status, done.counts, done.headers) == (0, (145, 0), [])
    assert "KnownFinding" not in done.text
