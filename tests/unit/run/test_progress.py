"""Progress names the generator and its step, and does not guess how long the run will take."""

import io
import re
import sys
import time
from contextlib import closing

from pytest_rocrand_tune.harness import Harness
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.options.values import blocks
from pytest_rocrand_tune.pytest_layer.progress import TerminalProgress
from pytest_rocrand_tune.run.generator_run import Progress
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.bundled import Bundled


class RecordedProgress(Progress):
    def __init__(self):
        self.statuses = []

    def status(self, text):
        self.statuses.append(text)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def statuses_of_validating(names):
    """Validate two cases of each generator, and return every status that was shown."""
    settings = Settings(
        mode="validate_only", arch="cpu", threads=(64,), blocks=blocks("4"), size=(2**16,)
    )
    subject = Bundled(settings)
    selection = {name: subject.generators[name].cases[:2] for name in names}
    progress = RecordedProgress()
    with closing(Harness(make_plan(settings, subject), selection, progress, on_wait=print)) as run:
        for name in names:
            run.start(name)
            assert run.outcome(name).failures == {}
    return progress.statuses


def test_a_run_names_each_step_and_gives_no_estimate(workplace):
    statuses = statuses_of_validating(["xorwow"])
    assert re.match(r"\[xorwow\] compiling \d+ of \d+ \(0:00:\d\d elapsed", statuses[0])
    assert "checking" in statuses[-1]
    for status in statuses:
        assert status.startswith("[xorwow] ")
        assert "left" not in status


def test_a_run_of_several_generators_counts_those_that_are_done(workplace):
    statuses = statuses_of_validating(["xorwow", "lfsr113"])
    assert "(0 of 2 generators done, " in statuses[0]
    assert "(1 of 2 generators done, " in statuses[-1]


def test_a_terminal_shows_every_new_step_at_once(pytester, monkeypatch):
    config = pytester.parseconfigure("-s")
    terminal = Terminal()
    monkeypatch.setattr(sys, "stdout", terminal)
    progress = TerminalProgress(config)
    for status in ("[xorwow] compiling 8 of 8", "[xorwow] checking", "[xorwow] checking"):
        progress.status(status)
    progress.clear()
    shown = terminal.getvalue().split("\r\x1b[K")
    assert shown == ["[xorwow] compiling 8 of 8", "[xorwow] checking", ""]


def test_a_log_gets_a_status_only_after_half_a_minute_of_silence(capsys, pytester, monkeypatch):
    config = pytester.parseconfigure("-s")
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    progress = TerminalProgress(config)
    for now in (1, 29, 31, 32, 62):
        progress.status(f"after {now} s")
    assert capsys.readouterr().out.splitlines() == ["after 31 s", "after 62 s"]
