"""A signal that arrives at a bad moment, in real programs that send it to themselves."""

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
    with signals.ending_on_signals(lambda number: print("told of", number)):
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
LIBRARIES = {
    "generated": "exec('send()')",  # as dataclasses do
    "described": "class Owner: field = Named()",
    "optional": "try: send()\nexcept: pass",
    "twice": "send(); send()",
    "endless": "send(); time.sleep(30); print('loaded')",
}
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
def ending(tmp_path):
    def ending(number, statement, clean_up="time.sleep(0.05)", before=take_signals):
        for name, text in LIBRARIES.items():
            (tmp_path / f"{name}.py").write_text(f"from __main__ import *\n{text}\n")
        text = PROGRAM.format(number=int(number), statement=statement, clean_up=clean_up)
        (tmp_path / "program.py").write_text(text)
        done = subprocess.run(
            [sys.executable, "-m", "program"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            preexec_fn=before,
        )
        return done.returncode, (done.stdout + done.stderr).splitlines()

    return ending


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_signal_ends_the_program_once_whenever_it_comes(ending, moment):
    assert ending(signal.SIGTERM, MOMENTS[moment]) == (2, ["told of 15", "cleaned up"])


@pytest.mark.parametrize("moment", MOMENTS)
def test_so_does_ctrl_c_which_the_terminal_passes_on_itself(ending, moment):
    assert ending(signal.SIGINT, MOMENTS[moment]) == (2, ["cleaned up"])


def test_an_import_that_hangs_is_not_waited_for(ending):
    statement = "signals._MOST_TRIES = 3; import endless"
    assert ending(signal.SIGHUP, statement) == (2, ["told of 1", "cleaned up"])


def test_only_ctrl_c_cuts_the_clean_up_short(ending):
    assert ending(signal.SIGTERM, "send()", "send()") == (2, ["told of 15", "cleaned up"])
    assert ending(signal.SIGINT, "send()", "send()") == (2, [])


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT])
def test_an_ignored_signal_stays_ignored(ending, number):
    def ignore():
        signal.signal(number, signal.SIG_IGN)

    assert ending(number, "send(); sys.exit(0)", before=ignore) == (0, ["cleaned up"])
