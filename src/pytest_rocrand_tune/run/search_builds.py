"""The builds of a search, which many configs share."""

from collections.abc import Iterable
from concurrent.futures import Future

from ..build.builder import Build
from ..model.config import Config
from ..subjects.candidates import Candidate
from .generator_run import GeneratorRun


class SearchBuilds:
    """The candidate that a search runs for each config. Many of them share a build."""

    def __init__(self, generator_run: GeneratorRun, *, are_shared: bool = True) -> None:
        self._generator_run, self._are_shared = generator_run, are_shared
        self._candidates: dict[Config, Candidate] = {}

    def start(self, configs: Iterable[Config]) -> list[Future[Build]]:
        of_subject, new = (
            self._generator_run.candidates,
            [x for x in configs if x not in self._candidates],
        )
        found = (
            of_subject.tunable(new) if self._are_shared else {x: of_subject.fixed(x) for x in new}
        )
        self._candidates |= found
        return self._generator_run.build(*found.values())

    def candidate(self, config: Config) -> Candidate:
        """If its build has failed, it gets one of its own: the fault may be another config's."""
        self.start([config])
        (build,) = self._generator_run.build(self._candidates[config])
        if self._are_shared and build.done() and build.exception():
            self._candidates |= self._generator_run.candidates.tunable([config])
        return self._candidates[config]
