"""Finds the headers that a source asks about with `__has_include`.

GCC leaves such a header out of its list of dependencies unless the source also includes it. Its
presence still decides the build, so it must be part of the build's identity.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_HEADER_NAME = rb'[<"]([^<>"\n]+)[>"]'
_PROBE = re.compile(rb"__has_include(?:_next)?[\s\\]*\([\s\\]*(?:" + _HEADER_NAME + rb"|\w)")
_DIRECTIVE = re.compile(rb"^[ \t]*#(?:\\\n|.)*", re.MULTILINE)
_SYSTEM_FOLDERS = ("/usr/local/include", "/usr/include")


def probed_paths(sources: Mapping[str, bytes], include_folders: Iterable[str]) -> set[str]:
    """Return the paths at which the compiler may look for the headers that `sources` probe."""
    probing = {name: found for name, text in sources.items() if (found := _PROBE.findall(text))}
    headers = {header for found in probing.values() for header in found}
    if b"" in headers:  # A macro names the header, so any name in a directive may be the one.
        for text in sources.values():
            headers.update(re.findall(_HEADER_NAME, b"\n".join(_DIRECTIVE.findall(text))))
    folders = {*map(os.path.dirname, probing), *include_folders, *_SYSTEM_FOLDERS}
    return {
        os.path.normpath(Path(folder, os.fsdecode(header)))
        for header in headers - {b""}
        for folder in folders
    }
