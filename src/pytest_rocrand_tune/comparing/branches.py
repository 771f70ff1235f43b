"""Asks the preprocessor which files a build reads, and which branches of their `#if`s it takes.

A copy of the source defines a macro at the start of each branch in question. The translation unit
then includes an empty file for each macro that is defined, so the list of its dependencies has the
answer. That works alike for clang's two passes, for nvcc and for g++.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..build.builder import Builder
from ..build.recipe import Recipe, Snapshot
from ..run.scheduler import Task


class Branch(NamedTuple):
    """The code of a file that follows one `#if`, `#elif` or `#else`."""

    file: str
    line: int  # See `Token.branch`. Line 0 stands for the code outside any conditional.


# This stands for the unknown branch in which the preprocessor fails, as it does at an `#error`.
FAILURE = Branch("", 0)


def branches_taken(
    builder: Builder, recipes: Iterable[Recipe], asked: frozenset[Branch]
) -> Task[set[Branch]]:
    """Return those of the branches that one of the recipes compiles, and FAILURE if one fails."""
    if not asked:
        return set()
    marks = tuple(sorted(branch for branch in asked if branch.line))
    parts = [part for recipe in recipes for part in recipe.parts or [recipe]]
    futures = [builder.identify(_with_marks(part, marks) if marks else part) for part in parts]
    yield futures
    files = {name for future in futures if not future.exception() for name in future.result().files}
    taken = {branch for number, branch in enumerate(marks) if _mark_file(number) in files}
    if any(future.exception() for future in futures):
        taken.add(FAILURE)
    return taken | {branch for branch in asked if not branch.line and branch.file in files}


def joined(recipes: Sequence[Recipe]) -> list[Recipe]:
    """Return at most one recipe that reads the files of all these. It can only be preprocessed."""
    text = "\n".join(recipe.translation_unit for recipe in recipes)
    return [replace(recipe, translation_unit=text, links=()) for recipe in recipes[:1]]


def _with_marks(recipe: Recipe, marks: tuple[Branch, ...]) -> Recipe:
    questions = "".join(
        f'#ifdef TUNE_BRANCH_{number}\n#include "{_mark_file(number)}"\n#endif\n'
        for number in range(len(marks))
    )
    return replace(
        recipe,
        snapshot=_marked_snapshot(recipe.snapshot, marks),
        translation_unit=f"{recipe.translation_unit}\n{questions}",
    )


@functools.cache
def _marked_snapshot(snapshot: Snapshot, marks: Sequence[Branch]) -> Snapshot:
    files = dict(snapshot.files)
    lines_by_file = {
        file: files[file].split(b"\n") for file in {mark.file for mark in marks} & files.keys()
    }
    for number, (file, line) in enumerate(marks):
        # GCC would skip a file whose text equals that of another with `#pragma once`.
        files[_mark_file(number)] = b"// %d\n" % number
        if file in lines_by_file:
            lines_by_file[file][line - 1] += b"\n#define TUNE_BRANCH_%d" % number
    files |= {file: b"\n".join(lines) for file, lines in lines_by_file.items()}
    return replace(snapshot, files=files)


def _mark_file(number: int) -> str:
    return f"tune_branches/{number}.h"
