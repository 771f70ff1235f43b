"""The files on which a result rests, so that a later run can tell whether it still holds."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..build.identity import digest, digest_of_file, is_on_include_path
from .protocol import Subject


def source_digests(subject: Subject, files: Iterable[str]) -> dict[str, str]:
    """Of the files that builds read, without the system's and the compiler's own headers."""
    ours = (x for x in files if x in subject.snapshot.files or is_on_include_path(x))
    return {name: found for name in sorted(ours) if (found := _digest(subject, name))}


def changed_sources(subject: Subject, stored: Mapping[str, str]) -> list[str]:
    """As the user knows them."""
    changed = (name for name, before in stored.items() if _digest(subject, name) != before)
    return [subject.snapshot.original(name) for name in changed]


def _digest(subject: Subject, name: str) -> str | None:
    if Path(name).is_absolute():
        return digest_of_file(Path(name))
    content = subject.timed_part(name)
    return None if content is None else digest(content)
