"""What decides a build besides its command: the files that it reads, and the environment."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

_INCLUDE_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH")
_SEARCH_PATHS = (*_INCLUDE_PATHS, "LIBRARY_PATH", "COMPILER_PATH", "LD_RUN_PATH")
_OTHER_VARIABLES = (
    *("GCC_EXEC_PREFIX", "CCC_OVERRIDE_OPTIONS"),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"),
    *("HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND", "HIP_CLANG_PATH"),
    *("HIP_PATH", "HIP_PLATFORM", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH", "ROCM_PATH"),
)


def build_environment() -> dict[str, str]:
    """The variables that change a build. Paths are made absolute, as compilers run elsewhere."""
    found = {name: os.environ[name] for name in _OTHER_VARIABLES if name in os.environ}
    for name in _SEARCH_PATHS:
        if folders := _folders(name):
            found[name] = os.pathsep.join(map(str, folders))
    return found


def is_on_include_path(name: str) -> bool:
    """Whether the user put this header in the compiler's way, through CPATH or its kin."""
    return any(Path(name).is_relative_to(x) for key in _INCLUDE_PATHS for x in _folders(key))


def _folders(variable: str) -> list[Path]:
    return [Path(x).absolute() for x in os.environ.get(variable, "").split(os.pathsep) if x]


def prerequisites(rules: str) -> Iterator[str]:
    """The words of the make rules that `-M` prints, one rule for the host and one for the GPU."""
    for word in re.findall(r"(?:\\[ #]|[^\s\\]|\\(?!\n))+", rules):
        yield re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of_file(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def digest_of_all(digests: Mapping[str, str]) -> str:
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()
