"""Keeps a library from importing its optional dependencies."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Refuser:
    def __init__(self, packages: tuple[str, ...]) -> None:
        self._packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._packages:
            raise ModuleNotFoundError(f"{name} is not wanted here", name=name)


@contextmanager
def not_importable(*packages: str) -> Iterator[None]:
    """None in sys.modules would do this too, but SciPy takes an entry there for the package."""
    refuser = _Refuser(packages)
    sys.meta_path.insert(0, refuser)
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)
