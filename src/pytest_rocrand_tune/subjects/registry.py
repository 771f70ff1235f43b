"""The subjects that there are: which one a run has, and what a stored result says of its own."""

from collections.abc import Iterator
from pathlib import Path

from ..model.arch import platform_of
from ..model.generator import Registry
from ..options.settings import Settings
from .bundled import Bundled
from .protocol import Subject
from .rocrand.headers.caveats import ORDERING
from .rocrand.layout import find_tree
from .rocrand.subject import Rocrand

TITLES = {Rocrand.name: "rocRAND's kernels", Bundled.name: "Bundled kernels"}
# When a value applies, for the subjects whose values have to reach a library to take effect.
CONDITIONS = {Rocrand.name: ORDERING}


def open_subject(settings: Settings, start: Path) -> Subject:
    """The tree that the settings name or that `start` is inside, or else the bundled kernels."""
    root = find_tree(settings.rocrand_src, start)
    return Rocrand(root, settings) if root else Bundled(settings)


def known_generators() -> Registry:
    """For the commands that work on stored results, and so have no subject."""
    return Rocrand.generators


def restrictions(subject: str, arch: str) -> Iterator[str]:
    """Why values that were measured so are not for a rocRAND tree."""
    if subject == Bundled.name:
        yield (
            "The bundled kernels were measured, not rocRAND's, "
            "so these values cannot change a rocRAND tree's headers."
        )
    if platform_of(arch) != "amd":
        yield (
            f"Values for {arch} are for reading only: rocRAND applies tuned values "
            "on AMD GPUs alone, so they never enter a rocRAND tree or a patch."
        )
