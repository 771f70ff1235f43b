"""Records which source a result was measured on, and detects later changes to that source.

A result's identity covers the generator's build recipe and every file that its builds read. Values
that our own patch changes are left out, so applying the patch does not outdate the result.
"""

import functools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..build.compilation import INCLUDE_PATHS, digest_of_compiler, folders_in
from ..build.recipe import BuildIdentity, digest, digest_of_all, digest_of_file
from ..model.errors import TuneError
from ..model.result import Result, StoredRecipe
from ..platforms.device import assumed_device
from ..platforms.toolchain import Toolchain
from .candidates import Target
from .subject import Subject


def store_identity(result: Result, subject: Subject, target: Target, files: Iterable[str]) -> None:
    """Record in a result the identity of the source that it was measured on.

    `files` are those that the builds read. The system's and the compiler's headers are left out.
    """
    include_folders = [folder for variable in INCLUDE_PATHS for folder in folders_in(variable)]
    names = [
        name
        for name in files
        if name in subject.snapshot.files or any(map(Path(name).is_relative_to, include_folders))
    ]
    identity = _identity(subject, result["generator"], target, sorted(names))
    result["sources"] = dict(identity.files)
    result["source_hash"] = digest_of_all(identity.files)
    declared_in = subject.generators[result["generator"]].declared_in
    result["recipe"] = StoredRecipe(
        hash=identity.hash,
        entry_point=identity.translation_unit,
        compiler=identity.compiler,
        folders={name: str(path.absolute()) for name, path in subject.snapshot.origins.items()},
        declared_in={str(declared_in): digest_of_file(declared_in) or ""} if declared_in else {},
    )


def changes_since(result: Result, subject: Subject | None) -> list[str]:
    """Name what has changed since the result was measured, with the user's files first."""
    if subject is None or subject.settings.mode == "generate":
        return _changes_on_disk(result, subject)
    changes = _changes_for_run(result, subject)
    return sorted(changes, key=lambda name: not Path(name).is_relative_to(subject.home))


def _changes_for_run(result: Result, subject: Subject) -> list[str]:
    """Find changes during a pytest run, which has the declarations and a compiler at hand."""
    arch = result["arch"]
    sources = result["sources"]
    stored = result.get("recipe")
    changes = _changed_files(subject, sources)
    if stored is None:
        if "declaration" in result:  # an older format, whose record we cannot check
            changes.append("its declaration (which this older result cannot confirm)")
        return changes
    with suppress(TuneError):  # this machine may have no compiler for that architecture
        toolchain = subject.toolchain(arch, subject.settings.compiler)
        target = Target(arch, assumed_device(arch), toolchain)
        current = _identity(subject, result["generator"], target, sources)
        if current.hash != stored["hash"] and not changes:
            has_same_source = current.translation_unit == stored["entry_point"]
            return ["the compiler" if has_same_source else "its declaration"]
    return changes


def _changes_on_disk(result: Result, tree: Subject | None) -> list[str]:
    """Find changes for `rocrand-tune generate`, which has only the user's files and a tree.

    Our own harness is ignored, and so are headers that exist only on the machine that measured,
    because neither says anything about the user's source.
    """
    sources = result["sources"]
    stored = result.get("recipe")
    tree_files = {name: before for name, before in sources.items() if name.startswith("rocrand/")}
    changes = _changed_files(tree, tree_files) if tree else []
    on_disk = dict(stored["declared_in"]) if stored else {}
    for name, before in sources.items():
        top, _, rest = name.partition("/")
        is_users_file = name.startswith(("own_", "kernels/bundled/"))
        if stored and is_users_file and top in stored["folders"]:
            on_disk[str(Path(stored["folders"][top], rest))] = before
        elif Path(name).is_file() and Path(name).is_absolute():
            on_disk[name] = before
    changes += [name for name, before in on_disk.items() if digest_of_file(Path(name)) != before]
    return changes


def source_digests(subject: Subject, names: Iterable[str]) -> dict[str, str]:
    """Return the digest of each of these files that exists."""
    digests = {name: _digest(subject, name) for name in names}
    return {name: value for name, value in digests.items() if value}


def _identity(
    subject: Subject, generator: str, target: Target, names: Iterable[str]
) -> BuildIdentity:
    """Return the identity of a generator's build at its default config, over these files."""
    default = subject.generators[generator].default
    recipe = subject.candidates(generator, target).fixed(default).recipe
    return BuildIdentity(
        digest(recipe.translation_unit),
        _compiler_digest(subject, recipe.toolchain),
        source_digests(subject, names),
    )


@functools.cache
def _compiler_digest(subject: Subject, toolchain: Toolchain) -> str:
    """Ask the compiler once for all the generators of a subject."""
    return digest_of_compiler(toolchain)


def _changed_files(subject: Subject, stored: dict[str, str]) -> list[str]:
    """Return the files whose digest is no longer the stored one, by the user's paths."""
    changed = (name for name, before in stored.items() if _digest(subject, name) != before)
    return [subject.snapshot.original(name) for name in changed]


def _digest(subject: Subject, name: str) -> str | None:
    """Return the digest of a file on disk or in the snapshot, or None if it is missing."""
    if Path(name).is_absolute():
        return digest_of_file(Path(name))
    content = subject.without_tuned_values(name)
    return None if content is None else digest(content)
