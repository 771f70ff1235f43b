"""Decides which work a comparison can leave out: equal tokens give equal code, and so on."""

import functools
import hashlib
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile

from ..build.builder import Build
from ..build.parameters import included_code
from ..build.recipe import BuildIdentity, Recipe, Snapshot
from ..run.plan import Plan
from .edits import edits_of

# The records of the counters hold a hash of the source, such as of which comparison it uses.
_COVERAGE_SECTION = re.compile("__llvm_(cov|prf_data)")


def has_equal_tokens(plan: Plan) -> bool:
    """Return True if the sides have one compiler, and differ only in comments and spacing."""
    return _has_equal_options(plan) and not edits_of(plan).files


def has_equal_public_headers(plan: Plan) -> bool:
    """Return True if applications compile the same code on both sides."""
    is_public = plan.subject.is_public_header
    return _has_equal_options(plan) and not any(map(is_public, edits_of(plan).files))


def hash_of_tokens(identity: BuildIdentity, plan: Plan) -> str:
    """Return a hash of a build's input that ignores the files with only cosmetic changes."""
    cosmetic = edits_of(plan).cosmetic
    files = {name: "" if name in cosmetic else digest for name, digest in identity.files.items()}
    return replace(identity, files=files).hash


def may_be_affected(plan: Plan, generator: str) -> bool:
    """Return True if a generator may read a changed file. This runs no compiler."""
    if not _has_equal_options(plan):
        return True
    edited = edits_of(plan).files
    config = plan.subject.generators[generator].default
    has_deleted_files = not edited <= plan.subject.snapshot.files.keys()
    return bool(edited) and any(
        not edited.isdisjoint(files_named_by(candidate.recipe))
        for side in ([plan, plan.for_base()] if has_deleted_files else [plan])
        for candidate in side.subject.candidates(generator, side.target).stock(config)
    )


def files_named_by(recipe: Recipe) -> set[str]:
    """Return the files that a recipe includes under any condition, except the incidental ones."""
    files: set[str] = set()
    for part in recipe.parts or [recipe]:
        names = {*_included_files(part.snapshot, part.translation_unit), *part.embedded}
        if part.is_shared:
            names -= {name for name in names if re.fullmatch(recipe.incidental_files, name)}
        files |= names
    return files


def has_equal_code(base: Build, change: Build) -> bool:
    """Return True if two objects or libraries differ at most in their maps from code to lines."""
    if base.product == change.product or base.code_digest == change.code_digest:
        return True
    return _digest_of_code(base.product) == _digest_of_code(change.product)


def _has_equal_options(plan: Plan) -> bool:
    assert plan.base
    if not plan.has_source or plan.settings.base_compiler:
        return False
    old, new = plan.base.subject.snapshot, plan.subject.snapshot
    return (old.includes, old.definitions) == (new.includes, new.definitions)


@functools.cache
def _included_files(snapshot: Snapshot, translation_unit: str) -> list[str]:
    return list(included_code(snapshot, translation_unit).files)


@functools.cache
def _digest_of_code(path: Path) -> str:
    """Return a digest of the sections of an ELF file that can affect what it does."""
    elf = ELFFile(io.BytesIO(path.read_bytes()))
    is_linked = elf["e_type"] != "ET_REL"
    digest = hashlib.sha256()
    for section in elf.iter_sections():
        is_unused = is_linked and not section["sh_addr"]  # It is not loaded.
        if (
            is_unused
            or _COVERAGE_SECTION.search(section.name)
            or section.name == ".note.gnu.build-id"
        ):
            continue
        content = section.data()
        if section["sh_type"] == "SHT_SYMTAB":
            # Leave out each symbol's third word, its size, since the line maps are symbols too.
            content = np.frombuffer(content, np.uint64).reshape(-1, 3)[:, :2].tobytes()
        digest.update(b"%d:%s" % (len(content), content))
    return digest.hexdigest()
