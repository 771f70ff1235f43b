"""Fails unless each dependency is installed at its declared lower bound, for `tox -e lowest`.

A bound that another dependency overrules would otherwise never be tested.
"""

import sys
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet


def problems() -> list[str]:
    found = []
    for requirement in map(Requirement, metadata.requires("pytest-rocrand-tune") or []):
        if requirement.marker and not requirement.marker.evaluate({"extra": "xdist"}):
            continue
        name, version = requirement.name, metadata.version(requirement.name)
        bounds = [x.version for x in requirement.specifier if x.operator == ">="]
        print(name, version)
        if not bounds:
            found.append(f"{name} has no lower bound")
        # Some of the lowest versions have no wheels for later Pythons.
        elif sys.version_info[:2] == (3, 11) and version not in SpecifierSet(f"=={bounds[0]}.*"):
            found.append(
                f"{name}>={bounds[0]} is declared, but {version} is the lowest that installs"
            )
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
