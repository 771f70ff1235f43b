"""The one way from results to headers, a patch and, on request, changes in the tree itself."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from ..files import locked, write_atomically
from ..headers.destination import Destination, tree_holding
from ..headers.drafts import Drafter
from ..headers.patch import Change, make_patch, patch_root, write_all
from ..headers.syntax import to_bytes
from ..model.errors import TuneError
from ..model.result import Result
from ..rocrand.layout import header_name, rng_folder
from ..subjects.rocrand.caveats import add_caveats
from ..subjects.subject import Subject
from .admission import admit
from .written import WrittenFiles


def publish(
    results: Sequence[Result], to: Destination, subject: Subject | None, written: WrittenFiles
) -> None:
    """Write a header for each generator with a choice, and record all of it in `written`.

    The results are held against the source of `subject`, if there is one.
    """
    tree = to.tree and to.tree.resolve()
    output_tree = tree_holding(to.headers)
    if output_tree and not (to.in_place and output_tree == tree):
        raise TuneError(f"{to.headers} is in a rocRAND tree, which is only written in place.")

    earlier_errors = list(written.errors)
    choices = admit(results, to, subject, written)
    if written.errors and not choices:
        return  # an empty patch would say that there is nothing to change
    for_tree = [choice for choice in choices if choice.for_rocrand]

    # Another run must not write between our reading a header and our replacing it.
    with locked(rng_folder(tree), shared=not to.in_place) if tree else nullcontext():
        drafter = Drafter(tree, to.compiler, written.errors)
        for draft in [] if output_tree else drafter.headers(choices, to.existing):
            path = to.header(draft.generator.name)
            if _write(path, to_bytes(draft.text.content), written):
                written.headers.append(path)
        changes = drafter.changes(for_tree, tree) if tree else []
        patch = make_patch(changes, patch_root(tree, changes)) if tree else b""
        if to.patch and _write(to.patch, patch, written):
            written.patch = to.patch
            written.others += [to.patch] if patch else []
        if tree and to.in_place and written.errors != earlier_errors:
            written.errors.add("Nothing was written in place: it is all of the headers or none.")
        elif tree and to.in_place:
            _write_in_place(changes, tree, written)

    has_failed = written.errors != earlier_errors
    if output_tree and not has_failed:
        written.headers += dict.fromkeys(to.header(choice.generator.name) for choice in choices)
    names = {path.name for path in [*written.headers, *(change.path for change in changes)]}
    written.choices = [choice for choice in choices if header_name(choice.generator) in names]

    written.caveats += drafter.notes
    add_caveats(written.choices, tree, written.caveats)
    if tree and written.changed_in_place:
        written.notes.add(
            f"The changes are written into {tree}; there is no need to apply a patch."
        )
    elif tree and written.patch and changes:
        root, patch_path = patch_root(tree, changes), written.patch.absolute()
        written.apply_command = shlex.join(["git", "-C", str(root), "apply", str(patch_path)])
    elif tree and for_tree and not changes and not has_failed:
        written.notes.add(
            "The tree's headers hold these values already, so there is nothing to change."
        )


def _write(path: Path, content: bytes, written: WrittenFiles) -> bool:
    try:
        write_atomically(path, content)
    except OSError as error:
        written.errors.add("Cannot write ", path.name, f" in {path.parent}: {error.strerror}.")
        return False
    return True


def _write_in_place(changes: list[Change], tree: Path, written: WrittenFiles) -> None:
    try:
        write_all(changes, rng_folder(tree))
        written.changed_in_place = [change.path for change in changes]
    except OSError as error:
        written.errors.add(f"Nothing was written in place: {error}.")
