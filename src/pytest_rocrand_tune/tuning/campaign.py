"""All the generators of a run. While one waits for its builds, another uses the device."""

import time
from collections.abc import Mapping, Sequence
from concurrent import futures
from pathlib import Path

from ..catalogue import GENERATORS, Case
from ..errors import TuneError
from ..plan import Plan
from ..worker.client import VariantError
from .bench import Bench
from .journal import Journal
from .outcome import Outcome, Progress, Steps, failed_outcome
from .rig import Rig
from .tune import conditions, tune
from .untimed import compile_only, validate_only

Selection = Mapping[str, Sequence[Case]]


class Campaign:
    def __init__(
        self,
        plan: Plan,
        selection: Selection,
        progress: Progress,
        *,
        processes: int = 1,
        resumable: bool = True,
    ) -> None:
        """One of several `processes` cannot work ahead: it does not know what it will be given."""
        self._plan, self._selection, self._progress = plan, selection, progress
        self._works_ahead, self._resumable = processes == 1, resumable
        self._rig = Rig(plan, _Overall(self, progress), processes)
        self._journals: list[Journal] = []
        self._running: dict[str, Steps[Outcome]] = {}
        self._waiting: dict[str, Sequence[futures.Future[Path]]] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._started = time.monotonic()
        self._cached_builds = 0

    @property
    def journals(self) -> list[Path]:
        return [journal.path for journal in self._journals if journal.path]

    def outcome(self, wanted: str) -> Outcome:
        for name in self._selection if self._works_ahead else [wanted]:
            if name not in self._running and name not in self._outcomes:
                self._running[name] = self._steps(name)
                self._advance(name)
                self._cached_builds = self._rig.builder.progress()[0]
        while wanted not in self._outcomes:
            if ready := self._ready():
                self._advance(wanted if wanted in ready else ready[0])
            else:
                self._rig.progress.status("building")
                futures.wait(self._unfinished_builds(), 0.5, futures.FIRST_COMPLETED)
        return self._outcomes[wanted]

    def overall(self) -> str:
        """How far the whole run is, with the time left by the slower of its two measures."""
        built, builds = self._rig.builder.progress()
        done, elapsed = len(self._outcomes), time.monotonic() - self._started
        shares = [done / len(self._selection)]
        parts = [f"{done}/{len(self._selection)} generators"]
        if built < builds:
            shares.append((built - self._cached_builds) / (builds - self._cached_builds))
            parts.append(f"{built}/{builds} builds")
        if known := [share for share in shares if share > 0]:
            left = elapsed * (1 / min(known) - 1)
            parts.append(
                f"about {left / 60:.0f} min left" if left > 90 else f"about {left:.0f} s left"
            )
        return ", ".join(parts)

    def close(self) -> None:
        self._rig.close()
        for journal in self._journals:
            journal.close()

    def _unfinished_builds(self) -> list[futures.Future[Path]]:
        return [x for builds in self._waiting.values() for x in builds if not x.done()]

    def _ready(self) -> list[str]:
        if self._plan.on_cpu and self._plan.settings.mode == "tune" and self._unfinished_builds():
            return []  # the compilers are running on the very device that is to be timed
        return [name for name, builds in self._waiting.items() if all(x.done() for x in builds)]

    def _advance(self, name: str) -> None:
        try:
            self._waiting[name] = next(self._running[name])
            return
        except StopIteration as stop:
            outcome: Outcome = stop.value
        except (TuneError, VariantError, OSError) as error:
            outcome = failed_outcome(name, self._selection[name], str(error))
        del self._running[name]
        self._waiting.pop(name, None)
        self._outcomes[name] = outcome
        self._progress.line(f"{name}: {outcome['summary']}")

    def _steps(self, name: str) -> Steps[Outcome]:
        bench = Bench(self._rig, GENERATORS[name], self._selection[name])
        settings = self._plan.settings
        if settings.mode == "validate_only":
            return (yield from validate_only(bench))
        if settings.mode == "compile_only":
            return (yield from compile_only(bench))
        output = settings.output if self._resumable else None
        self._journals.append(Journal(output, name, conditions(bench), settings.fresh))
        return (yield from tune(bench, self._journals[-1]))


class _Overall:
    """Puts the state of the whole run before each status."""

    def __init__(self, campaign: Campaign, progress: Progress) -> None:
        self._campaign, self._progress = campaign, progress

    def status(self, text: str) -> None:
        self._progress.status(f"[{self._campaign.overall()}] {text}")

    def line(self, text: str) -> None:
        self._progress.line(text)
