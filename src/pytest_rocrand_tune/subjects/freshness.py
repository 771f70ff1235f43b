"""The identity under which a result is stored, and whether the source still has it.

It is that of the generator's recipe, over all the files that its builds read, less the values
that our own patch changes.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..build.compilation import INCLUDE_PATHS, digest_of_compiler, folders_in
from ..build.recipe import BuildIdentity, digest, digest_of_all, digest_of_file
from ..model.errors import TuneError
from ..model.result import Result, StoredRecipe
from ..platforms.device import assumed_device
from .candidates import Target
from .subject import Subject


def store_identity(result: Result, subject: Subject, target: Target, files: Iterable[str]) -> None:
    """`files` were read by the builds. The system's and the compiler's own are left out."""
    added = [folder for variable in INCLUDE_PATHS for folder in folders_in(variable)]
    names = [
        x for x in files if x in subject.snapshot.files or any(map(Path(x).is_relative_to, added))
    ]
    identity = _identity(subject, result["generator"], target, sorted(names))
    result["sources"], result["source_hash"] = dict(identity.files), digest_of_all(identity.files)
    declared_in = subject.generators[result["generator"]].declared_in
    result["recipe"] = StoredRecipe(
        hash=identity.hash,
        entry_point=identity.translation_unit,
        compiler=identity.compiler,
        folders={name: str(path.absolute()) for name, path in subject.snapshot.origins.items()},
        declared_in={str(declared_in): digest_of_file(declared_in) or ""} if declared_in else {},
    )


def changes_since(result: Result, subject: Subject | None) -> list[str]:
    """What is not as it was when the result was measured, with the user's files first."""
    if subject is None or subject.settings.mode == "generate":
        return _changes_on_disk(result, subject)
    changes = _changes_for_run(result, subject)
    return sorted(changes, key=lambda name: not Path(name).is_relative_to(subject.home))


def _changes_for_run(result: Result, subject: Subject) -> list[str]:
    """What a run, which has the declarations and a compiler, finds changed since the result."""
    arch, sources, stored = result["arch"], result["sources"], result.get("recipe")
    changes = _changed_files(subject, sources)
    if stored is None:
        unknown = ["its declaration, for all that the result records,"]
        return changes + (unknown if "declaration" in result else [])
    with suppress(TuneError):  # this machine need not build for another one's architecture
        toolchain = subject.toolchain(arch, subject.settings.compiler)
        target = Target(arch, assumed_device(arch), toolchain)
        now = _identity(subject, result["generator"], target, sources)
        if now.hash != stored["hash"] and not changes:
            is_compiler = now.translation_unit == stored["entry_point"]
            return ["the compiler" if is_compiler else "its declaration"]
    return changes


def _changes_on_disk(result: Result, tree: Subject | None) -> list[str]:
    """The same for `generate`, which has only the user's files, and rocRAND's in `tree`.

    Our harness, and headers that only the machine that measured has, say nothing of those.
    """
    sources, stored = result["sources"], result.get("recipe")
    of_tree = {name: x for name, x in sources.items() if name.startswith("rocrand/")}
    changes = _changed_files(tree, of_tree) if tree else []
    own = dict(stored["declared_in"]) if stored else {}
    for name, before in sources.items():
        first, _, rest = name.partition("/")
        if stored and name.startswith(("own_", "kernels/bundled/")) and first in stored["folders"]:
            own[str(Path(stored["folders"][first], rest))] = before
        elif Path(name).is_file() and Path(name).is_absolute():
            own[name] = before
    return changes + [name for name, before in own.items() if digest_of_file(Path(name)) != before]


def source_digests(subject: Subject, names: Iterable[str]) -> dict[str, str]:
    return {name: found for name in names if (found := _digest(subject, name))}


def _identity(
    subject: Subject, generator: str, target: Target, names: Iterable[str]
) -> BuildIdentity:
    default = subject.generators[generator].default
    recipe = subject.candidates(generator, target).fixed(default).recipe
    return BuildIdentity(
        digest(recipe.translation_unit),
        digest_of_compiler(recipe.toolchain),
        source_digests(subject, names),
    )


def _changed_files(subject: Subject, stored: dict[str, str]) -> list[str]:
    """By the names under which the user has them."""
    changed = (name for name, before in stored.items() if _digest(subject, name) != before)
    return [subject.snapshot.original(name) for name in changed]


def _digest(subject: Subject, name: str) -> str | None:
    if Path(name).is_absolute():
        return digest_of_file(Path(name))
    content = subject.without_tuned_values(name)
    return None if content is None else digest(content)
