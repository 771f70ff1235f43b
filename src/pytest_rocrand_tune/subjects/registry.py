"""Chooses the subject of a run, and describes the subject that a stored result names."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model.arch import platform_of
from ..model.errors import TuneError
from ..model.generator import Generator, Registry, Template
from ..options.settings import Settings
from ..rocrand.generators import GENERATORS
from ..rocrand.layout import find_tree
from ..rocrand.sobol import QUASI_GENERATORS
from . import bundled
from .built.subject import BuiltLibrary
from .bundled import Bundled
from .rocrand.caveats import ORDERING
from .rocrand.subject import Rocrand
from .subject import Subject

TITLES = {Rocrand.name: "rocRAND's kernels", Bundled.name: "Bundled kernels"}
# The condition under which a tuned value applies, for subjects whose values go into a library.
CONDITIONS = {Rocrand.name: ORDERING}

_ADD_TREE = "name a rocRAND tree with --rocrand-src=DIR."


def our_generators() -> list[Generator]:
    """Return every generator that this package declares, for all subjects."""
    return [*bundled.GENERATORS.values(), *GENERATORS.values(), *QUASI_GENERATORS.values()]


def open_subject(
    settings: Settings, start: Path, declared: Sequence[Generator] | None = None
) -> Subject:
    """Open the subject of a run.

    That is the library or tree that the settings name, or else a tree that contains `start`, or
    else the bundled kernels.
    """
    library = settings.rocrand_lib
    root = library or find_tree(settings.rocrand_src, start)
    if settings.quasi and not root:
        raise TuneError(f"--tune-quasi is for rocRAND's Sobol generators: {_ADD_TREE}")
    generators = [
        generator
        for generator in declared or our_generators()
        if not _why_withheld(generator, settings, root)
    ]
    if library:
        return BuiltLibrary(library, settings, generators)
    return Rocrand(root, settings, generators) if root else Bundled(settings, generators)


def excluded_generators(
    subject: Subject, settings: Settings, declared: Sequence[Generator]
) -> dict[str, str]:
    """Map each declared generator that this run leaves out to advice on how to run it."""
    root = settings.rocrand_lib or subject.folder
    return {
        generator.name: _why_withheld(generator, settings, root) or ""
        for generator in declared
        if generator.name not in subject.generators
    }


def _why_withheld(generator: Generator, settings: Settings, tree: Path | None) -> str | None:
    """Return why a generator cannot be part of this run, or None if it can."""
    if generator.quasi and settings.mode == "tune":
        return (
            "not tuned, since rocRAND has no config header for Sobol. Use --compare-to, or "
            "--tune-quasi with --validate-only or --compile-only."
        )
    if generator.quasi and not settings.quasi and not (tree and settings.compare_to):
        return "add --tune-quasi." if tree else f"add --tune-quasi, and {_ADD_TREE}"
    if settings.rocrand_lib and (generator.declared_in or not isinstance(generator.code, Template)):
        return "not part of a built library. Run without --rocrand-lib."
    if isinstance(generator.code, Template):
        return None if tree else f"built from rocRAND's templates, so {_ADD_TREE}"
    if tree:
        return (
            f"built with the bundled kernels, but this run is on {tree}. Run outside that tree, "
            "with neither --rocrand-src nor ROCRAND_SRC."
        )
    return None


def known_generators() -> Registry:
    """Return the generators for commands that work on stored results and have no subject."""
    return GENERATORS


def restrictions(subject: str, arch: str) -> Iterator[str]:
    """Yield each reason why values from this subject and device cannot go into rocRAND."""
    if subject == Bundled.name:
        yield (
            "This run used the bundled kernels, not rocRAND's, "
            "so these values cannot change a rocRAND tree's headers."
        )
    if platform_of(arch) != "amd":
        yield (
            f"Values for {arch} are for reference only: rocRAND applies tuned values "
            "on AMD GPUs alone, so they never enter a rocRAND tree or a patch."
        )
