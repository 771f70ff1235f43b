"""Finds out why a generator's first builds failed: a bug in the subject, or a limit of ours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..build.builder import Builder
from ..build.recipe import Recipe
from ..model.errors import TuneError
from ..subjects.candidates import Adapter, Candidates
from .generator_run import GeneratorRun
from .scheduler import Task


class SourceError(TuneError):
    """One of rocRAND's own files does not build, whatever adapter or config is used."""

    HEADLINE = "rocRAND's own source does not build"

    def __init__(self, cause: BaseException) -> None:
        super().__init__(f"{self.HEADLINE}.\n{cause}")
        self.cause = str(cause)


@dataclass(frozen=True)
class Unsupported:
    """A check that cannot run, because its adapter does not compile against this version."""

    adapter: Adapter
    error: str

    def headline(self, release: str) -> str:
        """Return the fact as one clause. `release` names the version of rocRAND."""
        return f"{release} is not supported for the check of {self.adapter.check}"

    def report(self, release: str) -> str:
        """Return the fact, what to do about it, and the compiler's error."""
        return (
            f"{self.headline(release)}, so that check did not run.\n"
            "rocRAND's own files build, but this plugin's adapter for that check does not. Update "
            f"pytest-rocrand-tune, or report this error to its maintainers:\n{self.error}"
        )


def await_builds(
    builder: Builder, candidates: Candidates, recipes: Iterable[Recipe]
) -> Task[list[Unsupported]]:
    """Wait for these builds, and return the checks that turn out to be unsupported.

    `candidates` hands out nothing for those checks afterwards. If the subject itself does not
    build, SourceError is raised as soon as the first of its files fails.
    """
    sources = start_library_sources(builder, candidates)
    builds = [builder.build(recipe) for recipe in recipes]
    yield from require_builds(builder, sources)
    yield builds
    if not any(build.exception() for build in builds):
        return []
    return (yield from find_unsupported(builder, candidates, candidates.adapters()))


def require_support(run: GeneratorRun, adapters: Sequence[Adapter]) -> Task[None]:
    """Build these adapters, and raise TuneError if this version is not supported for one."""
    if unsupported := (yield from find_unsupported(run.builder, run.candidates, adapters)):
        release = run.plan.subject.release
        raise TuneError("\n".join(check.report(release) for check in unsupported))


def find_unsupported(
    builder: Builder, candidates: Candidates, adapters: Sequence[Adapter]
) -> Task[list[Unsupported]]:
    """Build these adapters, and return those that fail although the subject's own code builds."""
    builds = [builder.build(adapter.recipe, urgent=True) for adapter in adapters]
    yield builds
    unsupported = []
    for adapter, build in zip(adapters, builds, strict=True):
        error = build.exception()
        if error and adapter.check not in candidates.unsupported:
            yield from require_builds(builder, adapter.subject_code, urgent=True)
            candidates.unsupported.add(adapter.check)
            unsupported.append(Unsupported(adapter, str(error)))
    return unsupported


def start_library_sources(builder: Builder, candidates: Candidates) -> list[Recipe]:
    """Start the subject's own objects. Shared ones go first, since their errors stop everything."""
    sources = candidates.library_sources()
    for source in sources:
        builder.build(source, urgent=source.is_shared)
    return sources


def require_builds(
    builder: Builder, recipes: Sequence[Recipe], *, urgent: bool = False
) -> Task[None]:
    """Wait for the subject's own builds in turn, and raise SourceError for the first failure."""
    for recipe in recipes:
        build = builder.build(recipe, urgent=urgent)
        yield [build]
        if error := build.exception():
            raise SourceError(error)
