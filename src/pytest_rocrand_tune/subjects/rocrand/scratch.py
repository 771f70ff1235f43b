"""A copy of the tree with the patch for one choice applied, to see whether that takes effect."""

import re
from dataclasses import replace

from ...build.snapshot import Snapshot
from ...build.variant import Variant
from ...model.arch import platform_of
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...model.result import Effect
from ...model.workload import Case
from ..patched import Patched
from . import declarations
from .generators import source_name
from .headers.drafts import unchecked_changes
from .headers.effect import obstacles
from .headers.merge import Choice
from .headers.selector import read_incumbent
from .layout import TYPES, config_folder
from .tree import Tree, has_own_type

_STAND_IN = "gfx942"  # as in kernels/rocrand/stand_in.hpp
# A header gives every type the same config, so more cases would only make the build longer.
_WORDS, _NORMALS = Case("uint32", "uniform"), Case("float", "normal")
_SYSTEM = "rocrand/library/src/rng/system.hpp"
_LAUNCH = re.compile(rb"\blaunch\s*\([^(){};]*?dim3\s+(\w+)\s*,\s*dim3\s+(\w+)[^(){};]*\)\s*\{")


def patched_copy(
    tree: Tree, snapshot: Snapshot, generator: Generator, config: Config, arch: str, include: str
) -> Patched | Effect:
    """An Effect if there is nothing to run. `snapshot` has the tree's files and our own."""
    if not has_own_type(tree, generator):
        reason = f"the tree has no type {source_name(generator)}_generator to read the header"
        return Effect(verdict="cannot", reason=reason)
    stands_in = platform_of(arch) != "amd"
    choice = Choice(
        generator=generator,
        arch=_STAND_IN if stands_in else arch,
        kernels="rocrand",
        validated=True,
        values={name.lower(): value for name, value in config.as_dict().items()},
        defaults={},
    )
    try:
        foregone = _foregone(tree, choice, arch)
        changes = unchecked_changes(choice, tree.root)
    except TuneError as error:
        return Effect(verdict="not_tried", reason=f"no patch can be made: {error}".rstrip("."))
    # A new architecture changes how every generator launches, whatever becomes of its value.
    if foregone and all(change.path.name != TYPES for change in changes):
        return foregone

    files = {f"rocrand/{x.path.relative_to(tree.root).as_posix()}": x.new for x in changes}
    files[_SYSTEM], found = _LAUNCH.subn(
        rb"\g<0> ::tune::rocrand::note_launch(\1, \2);", snapshot.files.get(_SYSTEM, b"")
    )
    if not found:
        reason = "its launches cannot be watched, since system.hpp has no `launch` of a known form"
        return Effect(verdict="not_tried", reason=reason)
    cases = (_WORDS, *([_NORMALS] if _NORMALS in generator.cases else []))
    variant = Variant(generator, (config.threads,), None, (), cases)
    return Patched(
        snapshot=replace(snapshot, files={**snapshot.files, **files}),
        text=variant.source(declarations.watched(tree, generator, include, stands_in=stands_in)),
        cases=cases,
        stands_in_for=_STAND_IN if stands_in else None,
        foregone=foregone,
        when_unwritten=f"Check that every list of architectures in {TYPES} has {choice.arch}",
    )


def _foregone(tree: Tree, choice: Choice, arch: str) -> Effect | None:
    if found := list(obstacles(tree, choice)):
        return Effect(verdict="cannot", reason="; ".join(found))
    in_header = read_incumbent(config_folder(tree.root), choice.generator, arch)
    if choice.values == tree.default(choice.generator).as_dict() | in_header:
        return Effect(verdict="not_tried", reason="the tree has this value already")
    return None
