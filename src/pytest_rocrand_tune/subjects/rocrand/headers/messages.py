"""Collects sentences, so that one thing said of eleven generators takes one line."""

from collections import defaultdict


class Messages:
    def __init__(self) -> None:
        self._subjects: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def add(self, before: str, subject: str = "", after: str = "") -> None:
        """Sentences that differ only in their subject become one, with the subjects listed."""
        self._subjects[before, after][subject] = None

    def __bool__(self) -> bool:
        return bool(self._subjects)

    def sentences(self) -> list[str]:
        return [
            f"{before}{', '.join(subjects)}{after}"
            for (before, after), subjects in self._subjects.items()
        ]
