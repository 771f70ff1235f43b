"""The steps of `rocrand-tune setup`. Each fills a scratch folder, then renames it into place."""

import asyncio
import hashlib
import importlib.util
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from ..files import cache_folder, locked
from ..model.errors import TuneError
from ..programs import TIMEOUT_SECONDS, run_tool
from . import layout
from .debian import NO_SETUP_NEEDED, Debian, Offer

ROCRAND_SHA256 = "6d174b679c1829e1740d8cb2a59bb43b7a34bd42e9234026860762ead90cccf9"
_HIP_VERSION = "6.4.3"
_SCRATCH_PREFIX = ".setup-"

# Programs that a HIP build runs, and the Debian package of each.
_COMPILER_PACKAGES = {
    "clang++-19": "clang-19",
    "ld.lld-19": "lld-19",
    "clang-offload-bundler-19": "clang-tools-19",
    "llvm-objcopy-19": "llvm-19",  # the bundler runs it, yet apt only recommends it
}

# These come from conda-forge because Debian 12's runtime, 5.2, lacks functions that rocRAND calls
# (hipLaunchHostFunc), and sid's needs a newer C library than Debian 12 has.
_CONDA_PACKAGES = (
    # clang cannot read the bitcode of an LLVM newer than itself.
    "rocm-device-libs=6.4.3",
    # Later builds need a newer libstdc++ than Debian 12's. A process has only one, and NumPy
    # loads the system's, so they cannot be loaded after `import numpy`.
    "hip-runtime-amd=6.0.2",
    "patchelf>=0.18",  # Debian 12's has no --clear-execstack
)
_CONDA_PROGRAMS = ("micromamba", "mamba", "conda")  # all take the same command line


def install(*, toolchain: bool, libraries: bool = False, say: Callable[[str], None]) -> None:
    """Fetch whatever the cache folder still lacks, and report progress through `say`.

    rocRAND's source is always fetched. `toolchain` adds the files that HIP builds need, and
    `libraries` adds Debian's built librocrand.
    """
    if toolchain:
        _require_compiler()
    cache = cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    with locked(cache / "setup.lock"):
        for leftover in cache.glob(f"{_SCRATCH_PREFIX}*"):  # left by a setup that was killed
            shutil.rmtree(leftover, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=cache) as name:
            scratch = Path(name)
            debian = Debian(scratch / "apt")
            _install_rocrand(debian, scratch, say)
            if toolchain:
                _install_hip_headers(debian, scratch, say)
                _install_amd_libraries(scratch, say)
            if libraries:
                for version in layout.LIBRARY_VERSIONS:
                    _install_built_rocrand(debian, version, scratch, say)


def _require_compiler() -> None:
    """Refuse to go on if Debian's clang or one of its tools is missing."""
    missing = [name for program, name in _COMPILER_PACKAGES.items() if not shutil.which(program)]
    if missing:
        raise TuneError(
            "The AMD toolchain uses Debian's clang. Install it with "
            f"`sudo apt-get install {' '.join(missing)}`, or pass --rocrand-only."
        )


def _install_rocrand(debian: Debian, scratch: Path, say: Callable[[str], None]) -> None:
    """Fetch rocRAND's source tree, unless the cache has one."""
    if (layout.rocrand_folder() / layout.ROCRAND_MARK).is_file():
        return
    offer = debian.find("rocrand", layout.ROCRAND_VERSION, "Sources")
    say(_progress_line("rocRAND", offer, layout.ROCRAND_VERSION))
    # apt verifies Debian's signature for any version. For the pinned one, we also check the hash.
    tarball = offer.source_tarball()
    digest = hashlib.sha256(tarball.read_bytes()).hexdigest()
    if offer.version == layout.ROCRAND_VERSION and digest != ROCRAND_SHA256:
        raise TuneError(
            f"{tarball.name} has the SHA-256 {digest}, not {ROCRAND_SHA256}, so it was discarded."
        )
    _put_in_place(_unpack_rocrand(tarball, scratch), layout.rocrand_folder(offer.version), scratch)


def _unpack_rocrand(tarball: Path, scratch: Path) -> Path:
    """Unpack the parts of rocRAND that we use, and return their folder.

    The tree may lie at any depth in the tarball, as it does in rocm-libraries.
    """
    unpacked, tree = scratch / "unpacked", scratch / "rocrand"
    unpacked.mkdir()
    run_tool(["tar", "--extract", "--no-same-owner", "--file", tarball], unpacked)
    mark = next(unpacked.glob(f"**/{layout.ROCRAND_MARK}"), None)
    if mark is None:
        raise TuneError(f"{tarball.name} has no {layout.ROCRAND_MARK}. {NO_SETUP_NEEDED}")
    root = mark.parents[layout.ROCRAND_MARK.count("/")]
    tree.mkdir()
    for pattern in ("CMakeLists.txt", "LICENSE*", "library", "scripts"):
        for path in root.glob(pattern):
            path.rename(tree / path.name)
    return tree


def _install_built_rocrand(
    debian: Debian, version: str, scratch: Path, say: Callable[[str], None]
) -> None:
    """Fetch one version of the built librocrand and its headers, if Debian still has it."""
    prefix = layout.library_prefix(version)
    if not prefix.is_dir():
        packages = ("librocrand1", "librocrand-dev")
        offers = [debian.find_exactly(name, version) for name in packages]
        if None in offers:
            say(f"Debian no longer has a built librocrand {version}")
            return
        for offer in filter(None, offers):
            say(_progress_line(offer.name, offer, version))
            package = offer.package()
            run_tool(["dpkg-deb", "--extract", package, scratch / prefix.name])
            package.unlink()  # otherwise it would be mistaken for the next version's download
        _put_in_place(scratch / prefix.name / "usr", prefix, scratch)
    say(f"librocrand {version} is in {prefix}")


def _progress_line(what: str, offer: Offer, wanted: str) -> str:
    line = f"Fetching {what} {offer.version} from Debian's {offer.suite.name}"
    return line if offer.version == wanted else f"{line}, since Debian no longer has {wanted}"


def _install_hip_headers(debian: Debian, scratch: Path, say: Callable[[str], None]) -> None:
    """Fetch HIP's headers, and refuse a version that the fetched rocRAND cannot use."""
    if (layout.hip_root() / "include/hip/hip_runtime.h").is_file():
        return
    offer = debian.find("libamdhip64-dev", _HIP_VERSION, "Packages")
    rocrand = layout.rocrand_version()
    if layout.version_key(rocrand) < [7] <= layout.version_key(offer.version):
        raise TuneError(
            f"Debian has only the headers of HIP {offer.version}, with which rocRAND {rocrand} "
            f"does not compile. Delete {layout.rocrand_folder()} and run this again, to fetch "
            f"the rocRAND that Debian has now. {NO_SETUP_NEEDED}"
        )
    say(_progress_line("the headers of HIP", offer, _HIP_VERSION))
    run_tool(["dpkg-deb", "--extract", offer.package(), scratch / "hip"])
    root = scratch / "hip" / "usr"
    # `lib` has only CMake files, and links to a runtime that is in another package.
    shutil.rmtree(root / "lib", ignore_errors=True)
    _put_in_place(root, layout.hip_root(), scratch)


def _install_amd_libraries(scratch: Path, say: Callable[[str], None]) -> None:
    """Fetch AMD's device libraries and HIP runtime from conda-forge."""
    bitcode = layout.device_libraries()
    runtime = layout.hip_runtime_folder()
    if (bitcode / "ocml.bc").is_file() and (runtime / "libamdhip64.so").is_file():
        return
    say("Fetching AMD's device libraries and HIP runtime from conda-forge")
    prefix = _create_environment(scratch / "conda")
    _copy_runtime(prefix, scratch / "runtime")
    # Copy instead of moving, because conda may have linked the files from its package cache.
    shutil.copytree(prefix / "lib/amdgcn/bitcode", scratch / "bitcode")
    _put_in_place(scratch / "runtime", runtime, scratch)
    _put_in_place(scratch / "bitcode", bitcode, scratch)


def _create_environment(folder: Path) -> Path:
    """Install conda-forge's packages somewhere below `folder`, and return the prefix."""
    # The environment is thrown away, so it gets a package cache of its own.
    prefix = folder / "prefix"
    cache = folder / "packages"
    if conda := next(filter(shutil.which, _CONDA_PROGRAMS), None):
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        run_tool(
            [conda, "create", *options, "--prefix", prefix, *_CONDA_PACKAGES],
            environment={"CONDA_PKGS_DIRS": str(cache)},
        )
    elif importlib.util.find_spec("rattler"):
        try:
            asyncio.run(asyncio.wait_for(_create_with_rattler(prefix, cache), TIMEOUT_SECONDS))
        except Exception as error:  # its errors have no base class of their own
            raise TuneError(f"py-rattler failed with {type(error).__name__}: {error}") from error
    else:
        raise TuneError(
            "AMD's device libraries and HIP runtime come from conda-forge, and none of "
            f"{', '.join(_CONDA_PROGRAMS)} is on PATH. Install one of them, or "
            "`pip install py-rattler`, and run this again. rocRAND and HIP's headers are in "
            "place, which is enough for --arch cpu and for NVIDIA GPUs."
        )
    return prefix


async def _create_with_rattler(prefix: Path, cache: Path) -> None:
    rattler = importlib.import_module("rattler")  # not a dependency: it takes 90 MB
    records = await rattler.solve(
        ["conda-forge"],
        _CONDA_PACKAGES,
        gateway=rattler.Gateway(cache_dir=cache),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


def _copy_runtime(prefix: Path, target: Path) -> None:
    """Copy `libamdhip64` and the libraries that it loads from `prefix` into `target`.

    No other unversioned name is copied, because the linker searches `target` too, and must not find
    conda's `libstdc++.so` there.
    """
    library = prefix / "lib" / "libamdhip64.so.6"
    listing = run_tool(["ldd", library], environment={"LD_LIBRARY_PATH": ""})
    if missing := re.findall(r"(\S+) => not found", listing):
        raise TuneError(f"conda-forge's HIP runtime cannot load: it lacks {', '.join(missing)}.")
    needed = [Path(path) for path in re.findall(r"=> (.+) \(0x", listing)]
    target.mkdir()
    for path in [library, *needed]:
        if path.resolve().is_relative_to(prefix.resolve()):
            shutil.copy(path, target / path.name)
    # The runtime asks for an executable stack only because one of its assembly files lacks a
    # marker. From glibc 2.41 (Debian 13) on, dlopen refuses such a library.
    run_tool([prefix / "bin/patchelf", "--clear-execstack", target / library.name])
    (target / "libamdhip64.so").symlink_to(library.name)


def _put_in_place(ready: Path, target: Path, scratch: Path) -> None:
    """Rename a finished folder to `target`, replacing whatever is there."""
    target.parent.mkdir(exist_ok=True)
    if target.exists():
        # It is damaged. An interrupted deletion in place could leave it looking complete.
        target.rename(scratch / f"damaged-{target.name}")
    ready.rename(target)
