"""Fail unless each dependency is installed at its declared lower bound, for `tox -e lowest`.

If another dependency forces a later version, the declared bound would otherwise never be tested.
"""

import sys
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet


def find_problems() -> list[str]:
    """Print each dependency's version, and return a message for each bound that is not tested."""
    problems = []
    for requirement in map(Requirement, metadata.requires("pytest-rocrand-tune") or []):
        if requirement.marker and not requirement.marker.evaluate({"extra": "xdist"}):
            continue
        name = requirement.name
        version = metadata.version(name)
        bounds = [
            specifier.version for specifier in requirement.specifier if specifier.operator == ">="
        ]
        print(name, version)
        if not bounds:
            problems.append(f"{name} has no lower bound")
        # Check the bounds only on Python 3.11, because some of them have no wheels for later ones.
        elif sys.version_info[:2] == (3, 11) and version not in SpecifierSet(f"=={bounds[0]}.*"):
            problems.append(
                f"{name}>={bounds[0]} is declared, but {version} is the lowest that installs"
            )
    return problems


if __name__ == "__main__":
    sys.exit("\n".join(find_problems()) or None)
