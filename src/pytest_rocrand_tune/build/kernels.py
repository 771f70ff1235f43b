"""Our own C++: the package's `kernels/`, or the user's copy of it."""

import re
from pathlib import Path

from ..model.errors import TuneError
from .snapshot import Snapshot, read_files

DRIVER_SOURCE = '#include "driver/driver.hip"\n'


def packaged_kernels() -> Path:
    """`kernels/` is inside an installed package, and beside `src/` in a checkout."""
    package = Path(__file__).parents[1]
    return package / "kernels" if (package / "kernels").is_dir() else package.parents[1] / "kernels"


def is_current(copy: Path) -> bool:
    """Whether a copy's harness speaks this version's interface. If not, only `bundled/` counts."""

    def version(folder: Path) -> list[bytes]:
        texts = read_files(folder, ["platform/interface.hpp"]).values()
        return re.findall(rb"#define TUNE_INTERFACE (\d+)", b"".join(texts))

    return version(copy) == version(packaged_kernels())


def read_kernels(copy: Path | None, part: str) -> Snapshot:
    """The harness, and the folder `part`, which belongs to one subject."""
    folder = copy or packaged_kernels()
    if not (folder / "driver/driver.hip").is_file():
        raise TuneError(f"{folder} is not a copy of the kernels: it has no driver/driver.hip.")
    harness = folder if is_current(folder) else packaged_kernels()
    files = read_files(harness, ["platform/**/*", "driver/**/*"])
    files |= read_files(folder if part == "bundled" else harness, [f"{part}/**/*"])
    return Snapshot(
        {f"kernels/{name}": content for name, content in files.items()},
        includes=("kernels",),
        origins={"kernels": folder},
    )
