"""From results to headers, a patch and, on request, changes in the tree itself."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from ....files import locked, write_atomically
from ....model.errors import TuneError
from ....model.generator import Registry
from ....model.result import Result
from ..layout import header_name, rng_folder
from .caveats import add_caveats
from .drafts import Drafter
from .merge import Choice
from .messages import Messages
from .patch import Change, make_patch, patch_root, write_all
from .selection import select
from .syntax import to_bytes
from .target import tree_holding


@dataclass(frozen=True)
class Publication:
    headers: list[Path]
    patch: Path | None
    changed_in_place: list[Path]
    notes: list[str]
    remarks: list[str]  # those of the notes that are about the headers' code, not their values
    errors: list[str]  # any of these makes the run a failure
    choices: list[Choice]  # that are now in a header or in the patch


def publish(
    results: Sequence[Result],
    generators: Registry,
    *,
    headers_dir: Path,
    patch_path: Path | None,
    existing: Path | None,
    tree: Path | None,
    in_place: bool = False,
    compiler: str | None = None,
) -> Publication:
    """Write a header for each generator with a choice, merged into the one in `existing`.

    The patch and the changes in place start from the headers in `tree`, rocRAND's root.
    """
    notes, errors = Messages(), Messages()
    choices = select(
        results, generators, notes, errors, existing=existing, tree=tree, in_place=in_place
    )
    if tree and not rng_folder(tree).is_dir():
        raise TuneError(f"{tree} is not a rocRAND tree: it has no library/src/rng.")
    tree, existing = tree and tree.resolve(), existing and existing.resolve()
    home = tree_holding(headers_dir)
    if home and not (in_place and home == tree):
        raise TuneError(f"{headers_dir} is in a rocRAND tree, which is only written in place.")

    # Another run must not write between our reading a header and our replacing it.
    with locked(rng_folder(tree), shared=not in_place) if tree else nullcontext():
        drafter = Drafter(tree, compiler, notes, errors)
        copies = [] if home else drafter.headers(choices, existing)
        for_tree = [choice for choice in choices if choice.for_rocrand]
        changes = drafter.changes(for_tree, tree) if tree else []
        files = {headers_dir / header_name(d.generator): to_bytes(d.text.content) for d in copies}
        headers = [path for path, content in files.items() if _write(path, content, errors)]
        patch = make_patch(changes, patch_root(tree, changes)) if tree else b""
        if patch_path and not _write(patch_path, patch, errors):
            patch_path = None
        changed = _write_in_place(changes, tree, errors) if tree and in_place else []

    if home and not errors:
        headers = list(dict.fromkeys(headers_dir / header_name(c.generator) for c in choices))
    names = {path.name for path in [*headers, *(change.path for change in changes)]}
    written = [choice for choice in choices if header_name(choice.generator) in names]
    remarks = notes.sentences()
    add_caveats(written, tree, notes)
    if tree and changed:
        notes.add(f"The changes are written into {tree}; there is no need to apply a patch.")
    elif tree and patch_path and changes:
        command = shlex.join(["git", "apply", str(patch_path.absolute())])
        notes.add(f"To apply the patch, run `{command}` in {patch_root(tree, changes)}.")
    elif tree and for_tree and not changes and not errors:
        notes.add("The tree's headers hold these values already, so there is nothing to change.")
    return Publication(
        headers=headers,
        patch=patch_path,
        changed_in_place=changed,
        notes=notes.sentences(),
        remarks=remarks,
        errors=errors.sentences(),
        choices=written,
    )


def _write(path: Path, content: bytes, errors: Messages) -> bool:
    try:
        write_atomically(path, content)
    except OSError as error:
        errors.add("Cannot write ", path.name, f" in {path.parent}: {error.strerror}.")
        return False
    return True


def _write_in_place(changes: list[Change], tree: Path, errors: Messages) -> list[Path]:
    if errors:
        errors.add("Nothing was written in place: it is all of the headers or none.")
        return []
    try:
        write_all(changes, rng_folder(tree))
    except OSError as error:
        errors.add(f"Nothing was written in place: {error}.")
        return []
    return [change.path for change in changes]
