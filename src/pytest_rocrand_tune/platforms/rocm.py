"""Finds a HIP compiler, and the ROCm installation whose headers and libraries belong to it."""

import os
import re
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ..model.errors import TuneError
from ..provision import layout
from .compilers import clangs, locate, query, version_text

OPT_ROCM = Path("/opt/rocm")
SYSTEM_ROOT = Path("/usr")

_HEADER = "include/hip/hip_runtime.h"
_SETUP_HINT = "Install ROCm, or run `rocrand-tune setup` for a toolchain that needs no GPU."
_ROCM_COMPILERS = ("hipcc", "amdclang++")
_RUNTIME_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu")
# These are the layouts of AMD's packages, AMD's wheels and conda, in that order.
_BITCODE_FOLDERS = ("amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/amdgcn/bitcode")
# Debian 12 and 13 have HIP 5, which is older than any rocRAND that we build.
_OLDEST_HIP = 6


@dataclass(frozen=True)
class HipCompiler:
    """A compiler and the flags with which it finds HIP, for any target."""

    compiler: str
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    headers_version: str  # the text of hip_version.h
    version_text: str  # what `--version` prints
    root: Path

    @property
    def is_fetched(self) -> bool:
        """Return True if the headers and libraries come from `rocrand-tune setup`."""
        return self.root == layout.hip_root()

    @property
    def hip_major(self) -> int:
        """Return the major version of HIP, or 0 if the headers do not state it."""
        match = re.search(r"define\s+HIP_VERSION_MAJOR\s+(\d+)", self.headers_version)
        return int(match[1]) if match else 0


def find_hip_compiler(compiler: str | None = None, *, allow_hipcc: bool = True) -> HipCompiler:
    """Return the given compiler, or the best one on this machine, with its HIP installation.

    hipcc compiles every source for the GPU. For host code, pass `allow_hipcc=False` to get the
    clang that hipcc runs.
    """
    named_root = _root_from_rocm_path()
    path = locate(compiler, _candidates(named_root), "HIP", _SETUP_HINT)
    text = version_text(path)
    root = named_root or _installation_of(path, text)
    hip = _describe(path, text, root) if root else None

    # Unless the user chose, prefer the fetched toolchain to a plain clang or an outdated ROCm.
    may_choose = not compiler and not named_root
    is_usable = hip is not None and _belongs_to_rocm(path, text) and hip.hip_major >= _OLDEST_HIP
    if may_choose and not is_usable:
        hip = _fetched_toolchain() or hip
    if hip is None:
        hip = _describe(path, text, _root_for_plain_clang(path, text))
    if allow_hipcc or not _is_hipcc(hip.compiler, hip.version_text):
        return hip
    clang = _clang_behind(hip)
    return _describe(clang, version_text(clang), hip.root)


def _root_from_rocm_path() -> Path | None:
    """Return the folder that ROCM_PATH names, or None if the variable is not set."""
    if not (name := os.environ.get("ROCM_PATH")):
        return None
    root = Path(name).absolute()
    if not _has_headers(root):
        raise TuneError(f"ROCM_PATH is {name}, which has no {_HEADER}. Correct it, or unset it.")
    return root


def compilers_below(root: Path) -> list[str]:
    """Return the paths at which a ROCm installation may have its compiler."""
    names = [f"bin/{name}" for name in _ROCM_COMPILERS]
    names += ["llvm/bin/clang++", "lib/llvm/bin/clang++"]
    return [str(root / name) for name in names]


def _candidates(named_root: Path | None) -> list[str]:
    """Return the compilers to look for, in order of preference."""
    # pip puts ROCm's commands beside pytest, in an environment that need not be activated.
    scripts = Path(sysconfig.get_path("scripts"))
    return [
        *(compilers_below(named_root) if named_root else []),
        *_ROCM_COMPILERS,
        *(str(scripts / name) for name in _ROCM_COMPILERS),
        *compilers_below(OPT_ROCM),
        *clangs(),
    ]


def _installation_of(compiler: str, text: str) -> Path | None:
    """Return the root of the ROCm installation that a compiler belongs to, if it has headers.

    The compiler's path alone is not enough, because pip's commands are scripts outside that root.
    """
    roots: list[Path] = []
    hipconfig = shutil.which(Path(compiler).with_name("hipconfig"))
    if hipconfig and Path(compiler).name.startswith(_ROCM_COMPILERS):
        roots.append(Path(query(hipconfig, "--rocmpath").stdout.strip()))
    if folder := _installed_folder(text):
        roots += folder.parents
    roots += Path(compiler).resolve().parents
    return next((root for root in roots if root.is_absolute() and _has_headers(root)), None)


def _root_for_plain_clang(compiler: str, text: str) -> Path:
    """Return an installation of HIP for a clang that comes without one.

    A ROCm compiler is refused instead, because it must not use the files of another ROCm.
    """
    if _belongs_to_rocm(compiler, text):
        raise TuneError(
            f"{compiler} is part of a ROCm that has no {_HEADER}. Install that ROCm's "
            "development files, or set ROCM_PATH to where they are."
        )
    for root in (layout.hip_root(), OPT_ROCM, SYSTEM_ROOT):
        if _has_headers(root):
            return root
    raise TuneError(f"found {compiler}, but no HIP headers. {_SETUP_HINT}")


def _fetched_toolchain() -> HipCompiler | None:
    """Return a plain clang with the files that `rocrand-tune setup` fetched, if both exist."""
    if _has_headers(layout.hip_root()):
        for clang in filter(None, map(shutil.which, clangs())):
            text = version_text(clang)
            if not _belongs_to_rocm(clang, text):
                return _describe(str(Path(clang).absolute()), text, layout.hip_root())
    return None


def _clang_behind(hip: HipCompiler) -> str:
    """Return the clang++ that a hipcc runs."""
    folder = _installed_folder(hip.version_text)
    if folder and (clang := shutil.which(folder / "clang++")):
        return clang
    raise TuneError(
        f"code for the CPU needs the clang++ behind {hip.compiler}, whose `--version` does not "
        "say where that is. Name it with --tune-compiler."
    )


def _describe(compiler: str, text: str, root: Path) -> HipCompiler:
    """Combine a compiler and its `--version` output with the installation at `root`."""
    version = root / "include/hip/hip_version.h"
    headers_version = version.read_text(errors="replace") if version.is_file() else ""
    flags = ("-D__HIP_PLATFORM_AMD__", *_search_flags(root))
    return HipCompiler(compiler, flags, _link_flags(root), headers_version, text, root)


def _search_flags(root: Path) -> list[str]:
    """Return the flags with which clang finds HIP's headers and the device libraries."""
    if _is_system(root):
        # A distribution's clang knows its own layout. --rocm-path=/usr hides the device libraries
        # from it, and naming /usr/include breaks #include_next.
        return []
    flags = [f"--rocm-path={root}"]
    if root == layout.hip_root():
        flags.append(f"--rocm-device-lib-path={layout.device_libraries()}")
    elif not os.environ.get("HIP_DEVICE_LIB_PATH"):  # our flag would override this variable
        for name in _BITCODE_FOLDERS:
            if (root / name / "ocml.bc").is_file():
                flags.append(f"--rocm-device-lib-path={root / name}")
                break
    return [*flags, f"-I{root}/include"]


def _link_flags(root: Path) -> tuple[str, ...]:
    """Return the flags that link with the HIP runtime of the installation at `root`."""
    if root == layout.hip_root():
        library = layout.hip_runtime_folder() / "libamdhip64.so"
    else:
        paths = [path for lib in _RUNTIME_FOLDERS for path in root.glob(f"{lib}/libamdhip64.so*")]
        library = min(paths, key=lambda path: len(path.name), default=root / "lib/libamdhip64.so")
    return flags_to_link(library, is_system_library=_is_system(root))


def flags_to_link(library: Path, *, is_system_library: bool = False) -> tuple[str, ...]:
    """Return the flags that link with this file as the HIP runtime."""
    # clang must not add the runtime itself: ROCm from pip has only libamdhip64.so.N, and clang 23
    # looks for the runtime beside the headers, which is not where `rocrand-tune setup` puts it.
    flags = [f"-L{library.parent}", f"-l:{library.name}", "-no-hip-rt"]
    if not is_system_library:
        flags += ["-Xlinker", "-rpath", "-Xlinker", str(library.parent)]
    return tuple(flags)


def _installed_folder(text: str) -> Path | None:
    """Return the folder that clang's `--version` output gives as InstalledDir."""
    match = re.search(r"^InstalledDir: (/.*)$", text, re.MULTILINE)
    return Path(match[1]).resolve() if match else None


def _is_hipcc(compiler: str, text: str) -> bool:
    return Path(compiler).name.startswith("hipcc") or "HIP version:" in text


def _belongs_to_rocm(compiler: str, text: str) -> bool:
    return _is_hipcc(compiler, text) or "AMD clang" in text


def _is_system(root: Path) -> bool:
    return root.resolve() in (SYSTEM_ROOT, Path("/"))


def _has_headers(root: Path) -> bool:
    return (root / _HEADER).is_file()
