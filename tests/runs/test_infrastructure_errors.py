"""An infrastructure error is retried and never stored, and it ends the run if it persists."""

import shutil

import pytest
from support.hooked import before_each_call
from support.runs import SMALL, contents_of, use_harness_of
from support.switched import switched_kernels

from pytest_rocrand_tune.build.diagnostics import infrastructure_error

TUNE = ("--tune", "--arch=cpu", "-k", "xorwow-uint16 or xorwow-uint8", *SMALL)
TUNE += ("--exclude-default-config",)
# This kills the worker once for each line of the file `faults`.
KILL = 'if (blocks == 8 && system("grep -q . faults && sed -i 1d faults") == 0) raise(9);'
FLOOD_AND_CRASH = """if (blocks == 8) {
    for (int k = 0; k < 300; ++k) printf("%*s\\n", 1 << 20, "x");
    puts("last words"), fflush(stdout), abort();
}"""
READ = '"hipEventElapsedTime");'
# Each impossible reading of the timer has a phrase of the error that it must cause.
IMPOSSIBLE = {
    "0": "timed at 0 ms",
    "1e-7f": "cannot write more than",
    "0.25f": "one identical time",
}
MISREADINGS = {
    **{ms: f"if (CHOSEN && jobs[k].generator) milliseconds[k] = {ms};" for ms in IMPOSSIBLE},
    "all zeros": "if (CHOSEN) milliseconds[k] = 0;",
}


def timer_that_reads(workplace, reading):
    """Return the --tune-kernels option for a driver whose timer gives this wrong reading."""
    changes = {
        name: ("../driver/timing.hpp", READ, READ + code) for name, code in MISREADINGS.items()
    }
    use_harness_of(workplace / "my kernels")
    return switched_kernels(workplace, changes, reading)


def stored(workplace):
    return contents_of(workplace / "tune-output")


@pytest.fixture
def compiler(shared_cache, workplace):
    """Return the option for a script that runs the shell commands in $FAULT, and then g++."""
    script = shared_cache / "faulty-g++"
    if not script.exists():
        draft = workplace / "draft"
        draft.write_text(f'#!/bin/sh\neval "$FAULT"\nexec {shutil.which("g++")} "$@"\n')
        draft.chmod(0o755)
        draft.replace(script)
    return f"--tune-compiler={script}"


def test_a_compiler_that_is_killed_is_tried_again_and_then_ends_the_run(
    run, workplace, compiler, monkeypatch
):
    once = f'case "$*" in *.hip*) mkdir "{workplace}/once" 2>/dev/null && kill -9 $$;; esac'
    monkeypatch.setenv("FAULT", once)
    first = run(*TUNE, "--tune-blocks=8", compiler)
    assert (workplace / "once").exists()
    assert first.status == 0
    assert "compile_error" not in "".join(map(bytes.decode, stored(workplace).values()))
    before = stored(workplace)

    monkeypatch.setenv("FAULT", 'case "$*" in *.hip*) kill -9 $$;; esac')
    second = run(*TUNE, "--tune-blocks=8", compiler)
    assert (second.status, second.counts) == (2, (0, 1))
    assert "a build failed 3 times: the compiler was killed by signal 9" in second.text
    assert "Traceback" not in second.text
    assert stored(workplace) == before


@pytest.mark.parametrize(
    ("status", "output", "is_infrastructure"),
    [
        (1, "fatal error: error writing to /tmp/ccX.s: No space left on device", True),
        (1, "g++: fatal error: Killed signal terminated program cc1plus", True),
        (1, "clang: error: unable to execute command: Killed", True),
        (1, "nvcc error   : 'cicc' died due to signal 9 (Kill signal)", True),
        (137, "", True),
        (1, "x.hpp:1:2: error: #error out of memory", False),
        (1, 'x.hpp:3:1: error: expected ;\n    3 | puts("No space left on device")', False),
    ],
)
def test_a_compilers_output_tells_an_infrastructure_error_from_a_source_error(
    status, output, is_infrastructure
):
    assert bool(infrastructure_error(status, output)) == is_infrastructure


@pytest.mark.parametrize(("kills", "status"), [(1, 0), (9, 2)])
def test_a_worker_that_is_killed_marks_no_config_as_failed(run, workplace, kills, status):
    (workplace / "faults").write_text("kill\n" * kills)
    done = run(*TUNE, before_each_call(workplace, KILL))
    assert done.status == status
    assert (workplace / "faults").read_text().count("kill") == max(0, kills - 3)
    assert b"crash" not in b"".join(stored(workplace).values())
    if status:
        assert "3 times in a row, the worker was killed by signal 9" in done.text
        assert "the same command resumes this run" in done.text
        assert list((workplace / "tune-output/.resume").iterdir())


def test_of_a_kernels_output_only_the_end_is_kept(run, workplace):
    done = run(*TUNE, before_each_call(workplace, FLOOD_AND_CRASH))
    assert done.status == 0
    assert done.entries()[64, 8]["reason"].endswith("signal 6 (Aborted): last words")


@pytest.mark.parametrize("reading", IMPOSSIBLE)
def test_an_impossible_time_never_wins(run, workplace, reading):
    options = ("--tune", "--arch=cpu", "-m", "xorwow and uint32", *SMALL)
    done = run(*options, timer_that_reads(workplace, reading))
    done.assert_refused(IMPOSSIBLE[reading])
    assert {entry["status"] for entry in done.entries().values()} == {"invalid_time"}


def test_a_timer_that_gives_only_zeros_ends_the_run(run, workplace):
    done = run(*TUNE, timer_that_reads(workplace, "all zeros"))
    done.assert_refused("the device's timer gives only zeros")
    assert not (workplace / "tune-output/results").exists()


def test_an_unexpected_exception_in_the_worker_fails_its_generator_once(
    run, workplace, monkeypatch
):
    (workplace / "site").mkdir()
    (workplace / "site/sitecustomize.py").write_text(
        "import sys\n"
        "if any(x.endswith('worker.main') for x in sys.orig_argv):\n"
        "    from pytest_rocrand_tune.worker.service import Service\n"
        "    Service.check = lambda *_: 1 / 0\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(workplace / "site"), prepend=":")
    done = run(*TUNE)
    assert done.counts == (0, 2)
    assert done.text.count("the worker failed:\nTraceback") == 1
    assert "an unexpected error: ZeroDivisionError: division by zero (details under" in done.text
    assert "NoneType" not in done.text
