"""Tests reading and comparing the machine code that real compilers produce."""

import functools
import html
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.later_tree import later_tree

from pytest_rocrand_tune.machine_code.kernels import compare_kernels, read_kernels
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
    pytest.param("gfx950", marks=pytest.mark.amd),  # This target needs a later clang.
    pytest.param("sm_90", marks=pytest.mark.nvcc),
]


@functools.cache
def compile_kernels(source, target):
    """Compile HIP source that includes no headers, and return its kernels."""
    toolchain = find_toolchain(target)
    no_headers = ["-nogpuinc"] if target.startswith("gfx") else []
    flags = [*toolchain.flags, *toolchain.report_flags, *toolchain.machine_code_flags, *no_headers]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.hip").write_text(source)
        command = [toolchain.compiler, *flags, "a.hip", "-o", "code"]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        product = Path(folder, "code").read_bytes()
    return read_kernels(product, toolchain.compiler, process.stdout + process.stderr)


def compare_after(target, *edits):
    """Compare SOURCE before and after the (old, new) edits. Return the kernels by function."""
    source = SOURCE
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    base = compile_kernels(SOURCE, target)
    change = compile_kernels(source, target)
    return {kernel.function: kernel for kernel in compare_kernels(base, change)}


def statuses_after(target, *edits):
    return {name: kernel.status for name, kernel in compare_after(target, *edits).items()}


@pytest.mark.parametrize("target", TARGETS)
def test_renaming_commenting_and_moving_leave_a_kernel_the_same(target):
    edits = [("helper", "aide"), ("table", "list"), ("Span", "Range"), ("struct", "// a\nstruct")]
    earlier = "KERNEL earlier(int* x) { for (int k = 0; k < x[1]; ++k) x[k] ^= k; }\n"
    assert statuses_after(target, *edits, ("KERNEL looping", earlier + "KERNEL looping")) == {
        "looping": "same",
        "plain": "same",
        "earlier": "added",
    }


@pytest.mark.parametrize("target", TARGETS)
def test_an_edit_of_a_called_function_is_shown_in_the_callers_diff(target):
    kernels = compare_after(target, ("+ 11", "+ 12"))
    assert (kernels["looping"].status, kernels["plain"].status) == ("differs", "same")
    assert [line[0] for line in kernels["looping"].difference if line[0] in "+-"] == ["-", "+"]
    assert kernels["looping"].base == kernels["looping"].change
    assert kernels["looping"].base.resources.registers > 0


@pytest.mark.parametrize("target", TARGETS)
def test_an_edit_of_a_table_changes_the_kernel_that_reads_it(target):
    assert statuses_after(target, ("77", "78"))["looping"] == "differs"


@pytest.mark.parametrize("target", TARGETS)
def test_a_kernel_that_became_empty_is_distinguished_from_a_removed_one(target):
    edits = [("*x.first = own[1];", ""), ("KERNEL looping", "// looping")]
    assert statuses_after(target, *edits) == {"looping": "removed", "plain": "emptied"}


@pytest.mark.amd
def test_new_launch_bounds_are_shown_in_the_diff():
    bounded = "KERNEL __attribute__((amdgpu_flat_work_group_size(1, 64))) plain"
    assert (
        "+.max_threads 64" in compare_after("gfx942", ("KERNEL plain", bounded))["plain"].difference
    )


@pytest.mark.parametrize("target", TARGETS)
def test_more_scratch_memory_is_reported_as_a_loss(target):
    array = ("int own[2] = {3, 4};", "volatile int own[300]; own[*x.first] = 4;")
    kernels = compare_after(target, array)
    assert any(loss.startswith("scratch grows from 0 to 12") for loss in kernels["plain"].losses)
    assert kernels["looping"].losses == []


@pytest.mark.amd
@pytest.mark.rocrand
def test_xorwows_kernels_in_the_derived_tree_have_distinct_rows(run, rocrand_src, workplace):
    """The base is 6.4.3, which has one kernel where ROCm 10.2 has four."""
    trees = (f"--compare-to={rocrand_src}", f"--rocrand-src={later_tree(rocrand_src, workplace)}")
    result = run(*trees, "--compile-only", "--arch=gfx942", "-k", "xorwow-uint32-poisson")
    assert result.counts == (1, 0)

    page = (result.folder / "tune-output/comparison.html").read_text()
    rows = re.findall(r"<tr[^>]*><td>(generate_xorwow.*?)</td><td>(.*?)</td>", page)
    is_new = {html.unescape(title): status == "is new" for title, status in rows}
    assert len(is_new) == len(rows) == 12
    details = "(uint32-poisson, default ordering)"
    assert {title: is_new[title] for title in is_new if title.endswith(details)} == {
        f"generate_xorwow<…, false, false> {details}": False,
        f"generate_xorwow<…, false, true> {details}": True,
        f"generate_xorwow<…, true, false> {details}": True,
        f"generate_xorwow<…, true, true> {details}": True,
        f"generate_xorwow<…, false, …> at a large lambda {details}": False,
        f"generate_xorwow<…, true, …> at a large lambda {details}": True,
    }
    # An unescaped angle bracket would start an HTML tag in Markdown.
    markdown = (result.folder / "tune-output/comparison.md").read_text()
    assert "xorwow<" not in markdown
    assert f"<…, true, true> {details}" in html.unescape(markdown.replace("\\", ""))
