"""rocRAND's integer output under the default ordering, which no version changes."""

import csv
from importlib.resources import files

from ...model.generator import KnownAnswer


def known_answers_of(generator: str) -> tuple[KnownAnswer, ...]:
    lines = (files(__package__) / "known_answers.csv").read_text().splitlines()
    return tuple(
        KnownAnswer(tuple(int(word, 16) for word in first.split()), sha256)
        for name, first, sha256 in csv.reader(x for x in lines if not x.startswith("#"))
        if name == generator
    )
