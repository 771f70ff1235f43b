"""A signal ends a program cleanly whenever it arrives. Real programs send it to themselves."""

import signal
import subprocess
import sys

import pytest
from support.runs import take_signals

PROGRAM = """
import signal, sys, time, weakref
from pytest_rocrand_tune import signals

def send(*_):
    signal.raise_signal({number})

class Named:
    __set_name__ = send

class Finalized:
    def __del__(self):
        send()

def unfinished():
    try:
        yield
    finally:
        send()

try:
    with signals.ending_on_signals(lambda number: print("notified of", number)):
        try:
            {statement}
            time.sleep(30)
        finally:
            {clean_up}
            print("cleaned up")
except KeyboardInterrupt as interrupt:
    entry = interrupt.__traceback__
    while entry:
        assert entry.tb_lineno is not None, "pytest cannot show this traceback"
        entry = entry.tb_next
    sys.exit(2)
"""
# Each of these modules sends the signal while it is being imported.
MODULES = {
    "generated": "exec('send()')",  # Dataclasses run generated code like this.
    "described": "class Owner: field = Named()",
    "optional": "try: send()\nexcept: pass",
    "twice": "send(); send()",
    "endless": "send(); time.sleep(30); print('loaded')",
}
# Each of these statements makes the signal arrive at a different moment.
MOMENTS = {
    "plain": "send()",
    "generated code in an import": "import generated",
    "a descriptor in an import": "import described",
    "an import that catches all": "import optional",
    "twice in an import": "import twice",
    "a destructor": "Finalized()",
    "a weak reference's callback": "weakref.finalize(Named(), send)",
    "a bare weak reference": "named = Named(); kept = weakref.ref(named, send); del named",
    "a generator that is collected": "next(unfinished())",
    "code with no line": "send.__code__ = send.__code__.replace(co_linetable=b''); send()",
}


@pytest.fixture
def run_signalled(tmp_path):
    """Return a function that runs PROGRAM, and returns its exit status and its lines of output."""

    def run_signalled(number, statement, clean_up="time.sleep(0.05)", set_up_signals=take_signals):
        for name, source in MODULES.items():
            (tmp_path / f"{name}.py").write_text(f"from __main__ import *\n{source}\n")
        source = PROGRAM.format(number=int(number), statement=statement, clean_up=clean_up)
        (tmp_path / "program.py").write_text(source)
        completed = subprocess.run(
            [sys.executable, "-m", "program"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            preexec_fn=set_up_signals,
        )
        return completed.returncode, (completed.stdout + completed.stderr).splitlines()

    return run_signalled


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_signal_ends_the_program_once_whenever_it_comes(run_signalled, moment):
    assert run_signalled(signal.SIGTERM, MOMENTS[moment]) == (2, ["notified of 15", "cleaned up"])


@pytest.mark.parametrize("moment", MOMENTS)
def test_ctrl_c_ends_the_program_without_notifying_whenever_it_comes(run_signalled, moment):
    assert run_signalled(signal.SIGINT, MOMENTS[moment]) == (2, ["cleaned up"])


def test_an_import_that_hangs_is_not_waited_for(run_signalled):
    statement = "signals._MAX_RETRIES = 3; import endless"
    assert run_signalled(signal.SIGHUP, statement) == (2, ["notified of 1", "cleaned up"])


def test_only_ctrl_c_cuts_the_clean_up_short(run_signalled):
    assert run_signalled(signal.SIGTERM, "send()", "send()") == (
        2,
        ["notified of 15", "cleaned up"],
    )
    assert run_signalled(signal.SIGINT, "send()", "send()") == (2, [])


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT])
def test_an_ignored_signal_stays_ignored(run_signalled, number):
    def ignore():
        signal.signal(number, signal.SIG_IGN)

    assert run_signalled(number, "send(); sys.exit(0)", set_up_signals=ignore) == (
        0,
        ["cleaned up"],
    )
