"""Shares builds among the configs of a search."""

from collections.abc import Iterable
from concurrent.futures import Future

from ..build.builder import Build
from ..model.config import Config
from ..subjects.candidates import Candidate
from .generator_run import GeneratorRun


class SearchBuilds:
    """Maps each config of a search to the candidate that runs it.

    One build normally serves many configs. With `are_shared=False`, each config gets its own.
    """

    def __init__(self, run: GeneratorRun, *, are_shared: bool = True) -> None:
        self._run = run
        self._are_shared = are_shared
        self._candidates: dict[Config, Candidate] = {}

    def start(self, configs: Iterable[Config]) -> list[Future[Build]]:
        """Start and return the builds for those of `configs` that have none yet."""
        new_configs = [config for config in configs if config not in self._candidates]
        if self._are_shared:
            candidates = self._run.candidates.tunable(new_configs)
        else:
            candidates = {config: self._run.candidates.fixed(config) for config in new_configs}
        self._candidates |= candidates
        return self._run.build(*candidates.values())

    def candidate(self, config: Config) -> Candidate:
        """Return the candidate for a config, and start its build if necessary.

        If a shared build has failed, another config may be the cause, so this one gets its own.
        """
        self.start([config])
        (build,) = self._run.build(self._candidates[config])
        if self._are_shared and build.done() and build.exception():
            self._candidates |= self._run.candidates.tunable([config])
        return self._candidates[config]
