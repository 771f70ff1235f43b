"""`python -m … PREFIX CACHE PACKAGE…` installs from conda-forge with py-rattler.

That is the conda project's library, and the one client that pip can install. As a process of its
own it gets the same time limit and error report as the other clients.
"""

import asyncio
import importlib
import sys
from pathlib import Path


async def _create(prefix: str, cache: str, *packages: str) -> None:
    rattler = importlib.import_module("rattler")  # not a dependency: it takes 90 MB
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=Path(cache)),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, Path(prefix), cache_dir=Path(cache), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_create(*sys.argv[1:]))
    except Exception as error:  # its errors have no base class of their own
        sys.exit(f"{type(error).__name__}: {error}")
