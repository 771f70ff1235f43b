"""The figures that real compilers report for kernels whose needs are known."""

import subprocess

import pytest

from pytest_rocrand_tune.model.arch import platform_of
from pytest_rocrand_tune.platforms.resources import parse_resources, report_flags, worst_of
from pytest_rocrand_tune.platforms.toolchain import find_toolchain

# The kernels use plain attributes, because compiling HIP's headers is slow.
KERNELS = """
#if defined(__HIP__)
#define FEW_REGISTERS __attribute__((amdgpu_num_vgpr(24)))
#else
#define FEW_REGISTERS __maxnreg__(24)
#endif
#define KERNEL extern "C" __attribute__((global)) void

__attribute__((device, noinline)) int helper(int* p) { return p[*p]; }
KERNEL lean(int* p) { *p = helper(p); }

KERNEL sharing(int* p) {
    __attribute__((shared)) volatile int table[16384 / 2];
    table[p[0]] = 1;
    *p = table[p[1]];
}

__attribute__((device, always_inline)) inline void hold_100_values(volatile int* p) {
    int values[100];
#pragma unroll
    for (int k = 0; k < 100; ++k) values[k] = p[k];
#pragma unroll
    for (int k = 0; k < 100; ++k) p[k] = values[99 - k];
}
KERNEL hungry(int* p) { hold_100_values(p); }
KERNEL FEW_REGISTERS spilling(int* p) { hold_100_values(p); }
"""


def report(arch, folder):
    toolchain, platform = find_toolchain(arch), platform_of(arch)
    only_device = ["--cuda-device-only", "-nogpuinc", "-c"] if platform == "amd" else ["-cubin"]
    (folder / "kernels.hip").write_text(KERNELS)
    command = [toolchain.compiler, *toolchain.flags, *report_flags(platform), *only_device]
    done = subprocess.run([*command, "kernels.hip"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "arch",
    [
        pytest.param("gfx942", marks=pytest.mark.amd),
        pytest.param("gfx1100", marks=pytest.mark.amd),
        pytest.param("sm_90", marks=pytest.mark.nvcc),
    ],
)
def test_each_kernel_has_the_figures_that_its_source_forces(arch, tmp_path):
    kernels = parse_resources(report(arch, tmp_path))
    assert kernels.keys() == {"lean", "sharing", "hungry", "spilling"}
    lean, hungry, spilling = kernels["lean"], kernels["hungry"], kernels["spilling"]
    assert {
        name: kernel.shared_bytes for name, kernel in kernels.items() if kernel.shared_bytes
    } == {"sharing": 32768}
    assert [name for name, kernel in kernels.items() if kernel.spills] == ["spilling"]
    assert 0 < lean.registers < 100 <= hungry.registers
    # The 100 values take 400 bytes, which must be in registers or on the stack.
    assert 4 * spilling.registers + spilling.stack_bytes >= 400
    assert spilling.stack_bytes >= spilling.spilled_bytes

    worst = worst_of(kernels.values())
    assert (worst.registers, worst.shared_bytes, worst.spills) == (hungry.registers, 32768, True)
    if platform_of(arch) == "amd":
        assert worst.occupancy <= hungry.occupancy < lean.occupancy
        assert lean.scalar_registers > 0
    else:
        assert (worst.occupancy, worst.scalar_registers) == (None, None)


@pytest.mark.amd
def test_a_truncated_report_loses_only_its_last_kernel(tmp_path):
    output = report("gfx942", tmp_path)
    *complete, _ = parse_resources(output).items()
    assert parse_resources(output[: output.rindex("VGPRs Spill")]) == dict(complete)


def test_the_cpu_has_no_figures():
    assert report_flags("cpu") == ()
    assert worst_of(parse_resources("a.cpp:1:1: warning: unused variable").values()) is None


@pytest.mark.amd
def test_each_kernel_keeps_its_figures_under_link_time_optimisation(tmp_path):
    toolchain = find_toolchain("gfx950")  # this target selects a clang that supports LTO
    # With this many kernels, a linker that used several threads would interleave their lines.
    sizes = {f"kernel_{index}": 64 * index for index in range(1, 301)}
    kernels = [
        f'extern "C" __global__ void {name}(int* p) {{\n'
        f"    __shared__ volatile char table[{size}];\n"
        "    table[p[0]] = 1;\n"
        "}\n"
        for name, size in sizes.items()
    ]
    (tmp_path / "kernels.hip").write_text("#include <hip/hip_runtime.h>\n" + "".join(kernels))
    flags = [*toolchain.flags, *toolchain.report_flags, "--offload-new-driver", "-foffload-lto"]
    command = [toolchain.compiler, *flags, "kernels.hip", *toolchain.link_flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    reported = parse_resources(done.stdout + done.stderr)
    assert {name: kernel.shared_bytes for name, kernel in reported.items()} == sizes
