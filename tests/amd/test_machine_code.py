"""Reading and comparing the machine code of small kernels, from the real compilers."""

import functools
import subprocess
import tempfile
from pathlib import Path

import pytest

from pytest_rocrand_tune.machine_code.kernels import compare_kernels, read_kernels
from pytest_rocrand_tune.machine_code.names import Name, names_of
from pytest_rocrand_tune.platforms.toolchain import find_toolchain

SOURCE = """
#define KERNEL __attribute__((global)) void
#define DEVICE __attribute__((device))
DEVICE int table[] = {1, 5, 9, 77};
DEVICE __attribute__((noinline)) int helper(int x) { return table[x & 3] * x + 11; }
struct Span { int* first; };
KERNEL looping(int* x) { for (int k = 0; k < x[1]; ++k) x[k] = helper(x[k]); }
KERNEL plain(Span x) { int own[2] = {3, 4}; *x.first = own[1]; }
KERNEL for_others(int* x) {}
"""
TARGETS = [
    pytest.param("gfx942", marks=pytest.mark.amd),
    pytest.param("gfx950", marks=pytest.mark.amd),  # which takes a later clang
    pytest.param("sm_90", marks=pytest.mark.nvcc),
]


@functools.cache
def kernels_of(source, target):
    toolchain = find_toolchain(target)
    lean = ["-nogpuinc"] if target.startswith("gfx") else []
    flags = [*toolchain.flags, *toolchain.report_flags, *toolchain.machine_code_flags, *lean]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.hip").write_text(source)
        command = [toolchain.compiler, *flags, "a.hip", "-o", "code"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return read_kernels(
            Path(folder, "code").read_bytes(), toolchain.compiler, done.stdout + done.stderr
        )


def compared(target, *edits):
    source = SOURCE
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    both = (kernels_of(text, target) for text in (SOURCE, source))
    return {kernel.function: kernel for kernel in compare_kernels(*both)}


def statuses(target, *edits):
    return {name: kernel.status for name, kernel in compared(target, *edits).items()}


@pytest.mark.parametrize("target", TARGETS)
def test_names_comments_and_labels_do_not_count(target):
    edits = [("helper", "aide"), ("table", "list"), ("Span", "Range"), ("struct", "// a\nstruct")]
    before = "KERNEL earlier(int* x) { for (int k = 0; k < x[1]; ++k) x[k] ^= k; }\nKERNEL looping"
    assert statuses(target, *edits, ("KERNEL looping", before)) == {
        "looping": "same",
        "plain": "same",
        "earlier": "added",
    }


@pytest.mark.parametrize("target", TARGETS)
def test_a_called_function_counts_and_its_instruction_is_shown(target):
    kernels = compared(target, ("+ 11", "+ 12"))
    assert (kernels["looping"].status, kernels["plain"].status) == ("differs", "same")
    assert [x[0] for x in kernels["looping"].difference if x[0] in "+-"] == ["-", "+"]
    assert kernels["looping"].base == kernels["looping"].change
    assert kernels["looping"].base.resources.registers > 0


@pytest.mark.parametrize("target", TARGETS)
def test_a_table_counts(target):
    assert statuses(target, ("77", "78"))["looping"] == "differs"


@pytest.mark.parametrize("target", TARGETS)
def test_a_kernel_that_became_empty_is_told_from_one_that_is_gone(target):
    edits = [("*x.first = own[1];", ""), ("KERNEL looping", "// looping")]
    assert statuses(target, *edits) == {"looping": "removed", "plain": "emptied"}


@pytest.mark.amd
def test_launch_bounds_count():
    bounded = "KERNEL __attribute__((amdgpu_flat_work_group_size(1, 64))) plain"
    assert "+.max_threads 64" in compared("gfx942", ("KERNEL plain", bounded))["plain"].difference


@pytest.mark.parametrize("target", TARGETS)
def test_new_scratch_is_a_loss(target):
    array = ("int own[2] = {3, 4};", "volatile int own[300]; own[*x.first] = 4;")
    kernels = compared(target, array)
    assert any(x.startswith("scratch grows from 0 to 12") for x in kernels["plain"].losses)
    assert kernels["looping"].losses == []


def test_a_name_gives_the_function_the_case_and_the_ordering():
    xorwow = (
        "_ZN12rocrand_impl6system6detail14kernel_wrapperITnDaXadL_ZNS_4host15generate_xorwowINS3_23"
        "default_config_providerIL16rocrand_rng_type401EEELb{0}E6__halfNS3_20uniform_distributionIS"
        "8_jEEEEv4dim3SB_SB_SB_PN14rocrand_device13xorwow_engineEjPT1_mT2_EES7_S8_Lb{0}EJSE_jPS8_mS"
        "A_EEEvDpT3_"
    )
    bundled = "_ZN4tune10run_kernelILj256ENS_4FillINS_6NormalIfLb{0}EEEEEEEvT0_"
    assert names_of([x.format(bit) for x in (xorwow, bundled) for bit in (0, 1)]) == [
        Name("generate_xorwow", "half-uniform", "default"),
        Name("generate_xorwow", "half-uniform", "dynamic"),
        Name("Fill", "float-normal", ""),
        Name("Fill", "float-log_normal", ""),
    ]
