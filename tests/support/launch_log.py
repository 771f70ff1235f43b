"""Builds a stub HIP runtime that logs launches, and checks them against the real code objects."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.platforms.stub_runtime import runtime_flags
from pytest_rocrand_tune.platforms.toolchain import (
    compiler_for,
    find_cpp_compiler,
    find_hip_compiler,
)

ARCH = "gfx942"
_EMPTY_KERNEL_BYTES = 4  # An empty kernel is a single s_endpgm instruction.


@dataclass(frozen=True)
class Launch:
    """One line of the launch log."""

    library: str
    kernel: str
    threads: int
    blocks: int


@dataclass(frozen=True)
class Kernel:
    """The launch bound and the size of a kernel in a code object."""

    max_threads: int
    code_bytes: int

    @property
    def is_empty(self):
        return self.code_bytes <= _EMPTY_KERNEL_BYTES


def output_of(*command):
    """Run a command that must succeed, and return its standard output."""
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build_logging_runtime(folder):
    """Build the runtime into `folder`, under the names that hip-python and our libraries load."""
    hip = find_hip_compiler()
    stub_runtime, library = packaged_kernels() / "stub_runtime", folder / "libamdhip64.so"
    sources = [stub_runtime / "runtime.cpp", Path(__file__).with_name("log_launches.cpp")]
    name = f"libamdhip64.so.{hip.hip_major}"
    flags = [*runtime_flags(hip, f"{ARCH}:sramecc+:xnack-", 64), "-shared", f"-I{stub_runtime}"]
    output_of(find_cpp_compiler(), *flags, *sources, "-o", library, f"-Wl,-soname,{name}", "-ldl")
    # The fetched runtime may be older than the fetched headers.
    for alias in {name, "libamdhip64.so.6"}:
        (folder / alias).symlink_to(library.name)


def read_launches(log):
    rows = (line.split("\t") for line in set(log.read_text().splitlines()))
    return {Launch(path, name, int(threads), int(blocks)) for path, name, threads, blocks in rows}


def kernels_in(library, arch):
    """Return the kernels of the library's code object for `arch`, as LLVM's own tools read them."""
    clang = compiler_for(arch, None).compiler

    def tool(name, *arguments):
        return output_of(output_of(clang, f"-print-prog-name={name}").strip(), *arguments)

    with tempfile.TemporaryDirectory() as folder:
        bundle, code = f"{folder}/bundle", f"{folder}/code"
        tool("llvm-objcopy", f"--dump-section=.hip_fatbin={bundle}", library, f"{folder}/copy")
        bundler = ("clang-offload-bundler", "--type=o", f"--input={bundle}")
        target = next(
            (entry for entry in tool(*bundler, "--list").split() if f"--{arch}" in entry), None
        )
        if target is None:
            return {}
        tool(*bundler, "--unbundle", f"--targets={target}", f"--output={code}")
        text = tool("llvm-readelf", "--notes", "--dyn-symbols", code)
    sizes = {name: int(size) for size, name in re.findall(r"(\d+) FUNC .* (\S+)$", text, re.M)}
    bounds = re.findall(r"\.max_flat_workgroup_size: +(\d+)\n +\.name: +(\S+)", text)
    return {name: Kernel(int(bound), sizes[name]) for bound, name in bounds}


def launch_problems(launches, arch):
    """Describe each launch that a GPU of `arch` would refuse, or would run to no effect."""
    libraries = {launch.library for launch in launches if launch.library}
    kernels = {library: kernels_in(library, arch) for library in libraries}
    problems = set()
    for launch in launches:
        kernel = kernels.get(launch.library, {}).get(launch.kernel)
        if kernel is None:
            problems.add(f"{launch.kernel} is not in a code object for {arch}")
        elif not 0 < launch.threads <= kernel.max_threads:
            problems.add(f"{launch.kernel} got {launch.threads} threads of {kernel.max_threads}")
        elif not 0 < launch.threads * launch.blocks < 2**32:
            problems.add(f"{launch.kernel} got {launch.blocks} blocks")
        elif kernel.is_empty:
            problems.add(f"{launch.kernel} is empty")
    return problems
