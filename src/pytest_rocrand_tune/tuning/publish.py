"""Writes results out as headers and a patch or, on request, into the rocRAND tree itself."""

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
from .header_eligibility import admit
from .written_files import WrittenFiles


def publish(
    results: Sequence[Result],
    destination: Destination,
    subject: Subject | None,
    written: WrittenFiles,
) -> None:
    """Write a header for each generator that has a recommended config, and a patch for the tree.

    Both session finish and `rocrand-tune generate` call this. Files, notes and errors are recorded
    in `written`. If `subject` is given, the results are checked against its source.
    """
    tree = destination.tree and destination.tree.resolve()
    output_tree = tree_holding(destination.headers)
    if output_tree and not (destination.in_place and output_tree == tree):
        raise TuneError(
            f"{destination.headers} is in a rocRAND tree, which is only written in place. "
            "Choose an output folder outside the tree."
        )

    earlier_errors = list(written.errors)
    choices = admit(results, destination, subject, written)
    if written.errors and not choices:
        return  # An empty patch would wrongly suggest that there is nothing to change.
    for_tree = [choice for choice in choices if choice.for_rocrand]

    # The lock keeps another run from changing a header after it is read and before it is replaced.
    with locked(rng_folder(tree), shared=not destination.in_place) if tree else nullcontext():
        drafter = Drafter(tree, destination.compiler, written.errors)
        if not output_tree:  # Headers inside the tree are written in place, below.
            for draft in drafter.headers(choices, destination.existing):
                path = destination.header(draft.generator.name)
                if _write(path, to_bytes(draft.text.content), written):
                    written.headers.append(path)
        changes = drafter.changes(for_tree, tree) if tree else []
        patch = make_patch(changes, patch_root(tree, changes)) if tree else b""
        if destination.patch and _write(destination.patch, patch, written):
            written.patch = destination.patch
            if patch:
                written.others.append(destination.patch)
        if tree and destination.in_place and written.errors != earlier_errors:
            written.errors.add("Nothing was written in place, because a header has an error.")
        elif tree and destination.in_place:
            _write_in_place(changes, tree, written)

    has_failed = written.errors != earlier_errors
    if output_tree and not has_failed:
        written.headers += dict.fromkeys(
            destination.header(choice.generator.name) for choice in choices
        )
    names = {path.name for path in [*written.headers, *(change.path for change in changes)]}
    written.choices = [choice for choice in choices if header_name(choice.generator) in names]

    written.caveats += drafter.notes
    add_caveats(written.choices, tree, written.caveats)
    if tree:
        _add_next_step(tree, changes, written, is_complete=bool(for_tree) and not has_failed)


def _add_next_step(
    tree: Path, changes: list[Change], written: WrittenFiles, *, is_complete: bool
) -> None:
    """Record the command that applies the patch, or a note on why none is needed.

    `is_complete` says that there were values for the tree, and that none of them had an error.
    """
    if written.changed_in_place:
        written.notes.add(
            f"The changes are written into {tree}; there is no need to apply a patch."
        )
    elif written.patch and changes:
        root, patch_path = patch_root(tree, changes), written.patch.absolute()
        written.apply_command = shlex.join(["git", "-C", str(root), "apply", str(patch_path)])
    elif is_complete and not changes:
        written.notes.add(
            "The tree's headers hold these values already, so there is nothing to change."
        )


def _write(path: Path, content: bytes, written: WrittenFiles) -> bool:
    """Write a file and return True, or add the error to `written` and return False."""
    try:
        write_atomically(path, content)
    except OSError as error:
        written.errors.add("Cannot write ", path.name, f" in {path.parent}: {error.strerror}.")
        return False
    return True


def _write_in_place(changes: list[Change], tree: Path, written: WrittenFiles) -> None:
    """Apply all of the changes to the tree, or none of them if one cannot be written."""
    try:
        write_all(changes, rng_folder(tree))
        written.changed_in_place = [change.path for change in changes]
    except OSError as error:
        written.errors.add(f"Nothing was written in place: {error}.")
