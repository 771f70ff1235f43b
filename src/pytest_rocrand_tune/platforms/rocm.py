"""A HIP compiler, and the installation of ROCm whose headers and libraries belong with it."""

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
# AMD's packages, its wheels and conda, in this order.
_BITCODE_FOLDERS = ("amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/amdgcn/bitcode")
# Debian 12 and 13 have HIP 5, which is older than any rocRAND that we build.
_OLDEST_HIP = 6


@dataclass(frozen=True)
class HipCompiler:
    """A compiler and what it needs to find HIP, before a target is named."""

    compiler: str
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    headers_version: str  # the text of hip_version.h
    version_text: str  # what `--version` prints
    root: Path

    @property
    def is_fetched(self) -> bool:
        """Whether the headers and libraries are those of `rocrand-tune setup`."""
        return self.root == layout.hip_root()

    @property
    def hip_major(self) -> int:
        """0 if the headers do not say."""
        found = re.search(r"define\s+HIP_VERSION_MAJOR\s+(\d+)", self.headers_version)
        return int(found[1]) if found else 0


def find_hip_compiler(compiler: str | None = None, *, allow_hipcc: bool = True) -> HipCompiler:
    """hipcc turns every source into GPU code, so host code needs the clang that it runs."""
    named_root = _named_root()
    found = locate(compiler, _candidates(named_root), "HIP", _SETUP_HINT)
    text = version_text(found)
    root = named_root or _root_of(found, text)
    hip = _describe(found, text, root) if root else None

    may_choose = not compiler and not named_root
    is_usable = hip is not None and _is_rocms(found, text) and hip.hip_major >= _OLDEST_HIP
    if may_choose and not is_usable:
        hip = _fetched_toolchain() or hip
    if hip is None:
        hip = _describe(found, text, _borrowed_root(found, text))
    if allow_hipcc or not _is_hipcc(hip.compiler, hip.version_text):
        return hip
    clang = _clang_behind(hip)
    return _describe(clang, version_text(clang), hip.root)


def _named_root() -> Path | None:
    if not (name := os.environ.get("ROCM_PATH")):
        return None
    root = Path(name).absolute()
    if not _has_headers(root):
        raise TuneError(f"ROCM_PATH is {name}, which has no {_HEADER}. Correct it, or unset it.")
    return root


def compilers_below(root: Path) -> list[str]:
    """Where an installation of ROCm may have its compiler."""
    names = [f"bin/{name}" for name in _ROCM_COMPILERS]
    return [str(root / x) for x in (*names, "llvm/bin/clang++", "lib/llvm/bin/clang++")]


def _candidates(named_root: Path | None) -> list[str]:
    # pip puts ROCm's commands beside pytest, in an environment that need not be activated.
    scripts = Path(sysconfig.get_path("scripts"))
    return [
        *(compilers_below(named_root) if named_root else []),
        *_ROCM_COMPILERS,
        *(str(scripts / name) for name in _ROCM_COMPILERS),
        *compilers_below(OPT_ROCM),
        *clangs(),
    ]


def _root_of(compiler: str, text: str) -> Path | None:
    """The installation that the compiler is part of. pip's commands are scripts outside it."""
    roots: list[Path] = []
    hipconfig = shutil.which(Path(compiler).with_name("hipconfig"))
    if hipconfig and Path(compiler).name.startswith(_ROCM_COMPILERS):
        roots.append(Path(query(hipconfig, "--rocmpath").stdout.strip()))
    if folder := _installed_folder(text):
        roots += folder.parents
    roots += Path(compiler).resolve().parents
    return next((root for root in roots if root.is_absolute() and _has_headers(root)), None)


def _borrowed_root(compiler: str, text: str) -> Path:
    """For a plain clang, which comes with no HIP. ROCm's compilers get no other ROCm's files."""
    if _is_rocms(compiler, text):
        raise TuneError(
            f"{compiler} is part of a ROCm that has no {_HEADER}. Install that ROCm's "
            "development files, or set ROCM_PATH to where they are."
        )
    for root in (layout.hip_root(), OPT_ROCM, SYSTEM_ROOT):
        if _has_headers(root):
            return root
    raise TuneError(f"{compiler} is here, but HIP's headers are not. {_SETUP_HINT}")


def _fetched_toolchain() -> HipCompiler | None:
    """What `rocrand-tune setup` fetched, with the plain clang that it was fetched for."""
    if _has_headers(layout.hip_root()):
        for clang in filter(None, map(shutil.which, clangs())):
            if not _is_rocms(clang, text := version_text(clang)):
                return _describe(str(Path(clang).absolute()), text, layout.hip_root())
    return None


def _clang_behind(hip: HipCompiler) -> str:
    folder = _installed_folder(hip.version_text)
    if folder and (clang := shutil.which(folder / "clang++")):
        return clang
    raise TuneError(
        f"code for the CPU needs the clang++ behind {hip.compiler}, whose `--version` does not "
        "say where that is. Name it with --tune-compiler."
    )


def _describe(compiler: str, text: str, root: Path) -> HipCompiler:
    version = root / "include/hip/hip_version.h"
    headers_version = version.read_text(errors="replace") if version.is_file() else ""
    flags = ("-D__HIP_PLATFORM_AMD__", *_search_flags(root))
    return HipCompiler(compiler, flags, _link_flags(root), headers_version, text, root)


def _search_flags(root: Path) -> list[str]:
    if _is_system(root):
        # A distribution's clang knows its own layout. --rocm-path=/usr hides the device libraries
        # from it, and naming /usr/include breaks #include_next.
        return []
    flags = [f"--rocm-path={root}"]
    if root == layout.hip_root():
        flags.append(f"--rocm-device-lib-path={layout.device_libraries()}")
    elif not os.environ.get("HIP_DEVICE_LIB_PATH"):  # which the flag would override
        found = [root / x for x in _BITCODE_FOLDERS if (root / x / "ocml.bc").is_file()]
        flags += [f"--rocm-device-lib-path={folder}" for folder in found[:1]]
    return [*flags, f"-I{root}/include"]


def _link_flags(root: Path) -> tuple[str, ...]:
    if root == layout.hip_root():
        library = layout.hip_runtime_folder() / "libamdhip64.so"
    else:
        found = (path for x in _RUNTIME_FOLDERS for path in root.glob(f"{x}/libamdhip64.so*"))
        library = min(found, key=lambda path: len(path.name), default=root / "lib/libamdhip64.so")
    return flags_to_link(library, is_of_system=_is_system(root))


def flags_to_link(library: Path, *, is_of_system: bool = False) -> tuple[str, ...]:
    """They link with this file as HIP's runtime."""
    # clang must not add the runtime itself. pip's has only libamdhip64.so.N, and clang 23 looks
    # for it beside the headers, where the fetched one is not.
    flags = [f"-L{library.parent}", f"-l:{library.name}", "-no-hip-rt"]
    if not is_of_system:
        flags += ["-Xlinker", "-rpath", "-Xlinker", str(library.parent)]
    return tuple(flags)


def _installed_folder(text: str) -> Path | None:
    found = re.search(r"^InstalledDir: (/.*)$", text, re.MULTILINE)
    return Path(found[1]).resolve() if found else None


def _is_hipcc(compiler: str, text: str) -> bool:
    return Path(compiler).name.startswith("hipcc") or "HIP version:" in text


def _is_rocms(compiler: str, text: str) -> bool:
    return _is_hipcc(compiler, text) or "AMD clang" in text


def _is_system(root: Path) -> bool:
    return root.resolve() in (SYSTEM_ROOT, Path("/"))


def _has_headers(root: Path) -> bool:
    return (root / _HEADER).is_file()
