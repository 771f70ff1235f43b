"""Tests how kernels are named and paired, without a compiler."""

from pytest_rocrand_tune.machine_code.kernels import Kernel, compare_kernels
from pytest_rocrand_tune.machine_code.listing import Listing
from pytest_rocrand_tune.machine_code.names import KernelName, Signature, parse_signatures

XORWOW_OF_ROCM_6 = (
    "_ZN12rocrand_impl6system6detail14kernel_wrapperITnDaXadL_ZNS_4host15generate_xorwowINS3_23"
    "default_config_providerIL16rocrand_rng_type401EEELb{0}E6__halfNS3_20uniform_distributionIS"
    "8_jEEEEv4dim3SB_SB_SB_PN14rocrand_device13xorwow_engineEjPT1_mT2_EES7_S8_Lb{0}EJSE_jPS8_mS"
    "A_EEEvDpT3_"
)
BUNDLED_NORMAL = "_ZN4tune10run_kernelILj256ENS_4FillINS_6NormalIfLb{0}EEEEEEEvT0_"


def kernel(*arguments, code="add", case="", symbol=""):
    """Make a kernel of the function `fill`. It is empty if `code` is."""
    signature = Signature(KernelName("fill", case), arguments)
    listing = Listing((code,), instructions=1, is_empty=not code, resources=None)
    return Kernel(f"{signature}{symbol}", signature, listing, resources=None)


def rows(base, change):
    return [(compared.title, compared.status) for compared in compare_kernels(base, change)]


def test_a_mangled_name_gives_the_function_the_case_and_the_ordering():
    mangled = [name.format(flag) for name in (XORWOW_OF_ROCM_6, BUNDLED_NORMAL) for flag in (0, 1)]
    assert [signature.name for signature in parse_signatures(mangled)] == [
        KernelName("generate_xorwow", "half-uniform", "default"),
        KernelName("generate_xorwow", "half-uniform", "dynamic"),
        KernelName("Fill", "float-normal"),
        KernelName("Fill", "float-log_normal"),
    ]


def test_the_template_arguments_are_the_functions_and_not_its_wrappers():
    (signature,) = parse_signatures([XORWOW_OF_ROCM_6.format(1)])
    assert signature.template_arguments == (
        "default_config_provider<(rocrand_rng_type)401>",
        "true",
        "__half",
        "uniform_distribution<__half, unsigned int>",
    )


def test_kernels_of_different_cases_show_no_template_arguments():
    kernels = [kernel("float", case="float-normal"), kernel("double", case="double-normal")]
    assert rows(kernels, kernels) == [
        ("fill (float-normal)", "same"),
        ("fill (double-normal)", "same"),
    ]


def test_kernels_with_one_name_show_the_template_arguments_that_differ():
    kernels = [kernel("A", "B", "4u", "C", "Fast"), kernel("A", "B", "8u", "C", "Exact")]
    assert rows(kernels, kernels) == [
        ("fill<…, 4u, …, Fast>", "same"),
        ("fill<…, 8u, …, Exact>", "same"),
    ]


def test_overloads_are_numbered():
    kernels = [kernel("A", symbol="(int)"), kernel("A", symbol="(long)")]
    assert rows(kernels, kernels) == [("fill #1", "same"), ("fill #2", "same")]


def test_kernels_stay_paired_when_a_template_parameter_is_added():
    base = [kernel("true", code="a"), kernel("false", code="b")]
    change = [
        kernel("false", "true", code="c"),
        kernel("true", "true", code="d"),
        kernel("false", "false", code="e"),
        kernel("true", "false", code="f"),
    ]
    assert rows(base, change) == [
        ("fill<true, false>", "differs"),
        ("fill<false, false>", "differs"),
        ("fill<false, true>", "added"),
        ("fill<true, true>", "added"),
    ]
    assert compare_kernels(base, change)[0].difference == ("-a", "+f")


def test_a_removed_kernel_is_not_paired_with_a_copy_for_another_architecture():
    base = [kernel("A", "false"), kernel("A", "true", code="load")]
    change = [kernel("A"), kernel("A", code="", symbol="for gfx90a")]
    assert rows(base, change) == [("fill<…, false>", "same"), ("fill<…, true>", "removed")]


def test_an_emptied_kernel_is_reported_beside_a_working_one_of_the_same_name():
    base = [kernel("false"), kernel("true")]
    change = [kernel("false"), kernel("true", code="")]
    assert rows(base, change) == [("fill<false>", "same"), ("fill<true>", "emptied")]


def test_an_emptied_overload_is_reported_beside_a_working_one():
    base = [kernel(symbol="(int)"), kernel(symbol="(long)")]
    change = [kernel(symbol="(int)"), kernel(symbol="(long)", code="")]
    assert rows(base, change) == [("fill #1", "same"), ("fill #2", "emptied")]
