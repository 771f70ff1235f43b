"""Faults planted in the bundled kernels fail their item, and for the right reason."""

import pytest
from support.runs import ON_CPU_AND_GPU, changed_kernels

STORE = "*reinterpret_cast<Vector*>(data + at) = values;"
OUTPUT = "const Output output{reinterpret_cast<u8*>(data), count * sizeof(T)};"
OPEN = "streams.open(first_lane + thread)"
CLOSE = "streams.close(first_lane + thread, states[thread]);"
NEXT = "{ return {{engine.next()}}; }"


def stored(code):
    return "output.hpp", STORE, f"Vector v = values; {code} *(Vector*)(data + at) = v;"


def drawn(code):
    return "state_streams.hpp", NEXT, f"{{ Vector v = engine.next(); {code} return {{{{v}}}}; }}"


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
        ("generator.hpp", OUTPUT, OUTPUT.replace("count *", "(count - (count % 2)) *")),
    ),
    "one element past the end": (
        "half-normal",
        "bounds",
        ("generator.hpp", OUTPUT, OUTPUT.replace("count *", "(count + (count > 999)) *")),
    ),
    "a stuck bit": ("uint16-uniform", "bit_balance", stored("v.word[2] |= 1u << 19;")),
    "a stuck bit in one thread": (
        WORDS,
        "stuck_bit",
        stored("if (at / 16 % (64 * 32) == 77) for (u32& w : v.word) w &= ~4u;"),
    ),
    "an ignored seed": (NORMAL, "seed", ("generator.hpp", "sequence_(seed,", "sequence_(42,")),
    "one thread loads another's state": (
        POISSON,
        "shared_stream",
        (
            "thread_sequence.hpp",
            OPEN,
            "streams.open(first_lane + thread == 1234 ? 56 : first_lane + thread)",
        ),
    ),
    "one thread seeded like another": (
        "half-normal",
        "shared_stream",
        (
            "state_streams.hpp",
            "jump(states[i]);",
            "target + i == 1234 ? states[56] : jump(states[i]);",
        ),
    ),
    "streams one step apart": (
        WORDS,
        "shared_stream",
        ("state_streams.hpp", "Engine::stream_jump();", "Jump::steps(Engine::vector_steps);"),
    ),
    "1% of threads lose their state": (
        "double-uniform",
        "continuation",
        ("thread_sequence.hpp", CLOSE, f"if ((first_lane + thread) % 100 != 7) {CLOSE}"),
    ),
    "sigma off by 2%": (
        "half-log_normal",
        "moments",
        ("distributions.hpp", "Real(deviation * unit)", "Real(deviation * unit * 1.02)"),
    ),
    "lambda off by 1%": (
        POISSON,
        "moments",
        ("generator.hpp", "get(lambda,", "get(lambda < 100 ? lambda * 1.01 : lambda,"),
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
        ("generator.hpp", "sequence_(seed, offset,", "sequence_(seed, u32(offset),"),
    ),
}


def failed_checks(run, workplace, case, change, *options):
    kernels = changed_kernels(workplace, change)
    launch = ("--tune-threads=64", "--tune-blocks=32")
    done = run("--validate-only", "-k", f"xorwow-{case}", *launch, kernels, *options)
    assert (done.status, done.counts) == (1, (0, 1))
    failed = done.failed_checks()[case]
    for check in failed:
        assert f"check:    {check}" in done.text
    return failed


@pytest.mark.parametrize("platform", ON_CPU_AND_GPU)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found(run, workplace, fault, platform):
    case, check, change = FAULTS[fault]
    assert check in failed_checks(run, workplace, case, change, *platform)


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
    assert failed_checks(run, workplace, case, ("generator.hpp", old, new)) == {"stream"}


def test_unchanged_kernels_pass_every_item(run):
    done = run("--validate-only", "--arch=cpu", "--tune-threads=64", "--tune-blocks=32")
    assert (done.status, done.counts, done.headers) == (0, (145, 0), [])
    assert "KnownFinding" not in done.text
