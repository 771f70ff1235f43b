"""Our own C++: the package's `kernels/`, or the user's copy of it."""

from pathlib import Path

from ..model.errors import TuneError
from .snapshot import Snapshot, read_files

DRIVER_SOURCE = '#include "driver/driver.hip"\n'


def packaged_kernels() -> Path:
    """`kernels/` is inside an installed package, and beside `src/` in a checkout."""
    package = Path(__file__).parents[1]
    return package / "kernels" if (package / "kernels").is_dir() else package.parents[1] / "kernels"


def read_kernels(copy: Path | None, part: str) -> Snapshot:
    """The harness, and the folder `part`, which belongs to one subject."""
    folder = copy or packaged_kernels()
    if not (folder / "driver/driver.hip").is_file():
        raise TuneError(f"{folder} is not a copy of the kernels: it has no driver/driver.hip.")
    files = read_files(folder, ["platform/**/*", "driver/**/*", f"{part}/**/*"])
    return Snapshot(
        {f"kernels/{name}": content for name, content in files.items()},
        includes=("kernels",),
        origins={"kernels": folder},
    )
