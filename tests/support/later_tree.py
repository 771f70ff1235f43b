"""A tree with the internal interface of rocRAND 7.2, derived from 6.4.3 by edits of our own.

It is not AMD's 7.2. It has the shapes that a tuner meets there, around the kernels of 6.4.3:

- a kernel is a struct, and the host picks its copy for the device from a list of architectures;
- a copy has a body only if its architecture is the one that is compiled for;
- every generator asks for the device's architecture, on the host system too;
- USE_DEVICE_DISPATCH is tested by value, and gfx1201 is known;
- mt19937 reads its header, and its launch bound follows its config;
- xorwow has separate kernels for buffers with and without a partial vector.

The Sobol generators are left out.
"""

import re

from .runs import copy_tree, plant

RNG = "library/src/rng"
GENERATOR_FILES = ("lfsr113", "mrg", "mt19937", "mtgp32", "philox4x32_10", "threefry", "xorwow")

_ARCH_LIST = """
constexpr target_arch target_architectures[] = {{
{entries}}};

template<size_t Next = 0, class Visit>
constexpr void for_each_arch(Visit&& visit)
{{
    if constexpr(Next < sizeof(target_architectures) / sizeof(target_arch))
    {{
        visit(std::integral_constant<target_arch, target_architectures[Next]>());
        for_each_arch<Next + 1>(visit);
    }}
}}
"""

_TRAMPOLINE = """\
template<class Kernel, class Provider, class T, bool IsDynamic, host::target_arch Arch, class... A>
__global__ __launch_bounds__((host::get_block_size<Provider, T, Arch>(IsDynamic)))
void trampoline_kernel(A... arguments)
{
#ifndef __SPIRV__
    if constexpr(host::get_device_arch() == Arch)
#endif
        Kernel::template generate<Arch>(blockIdx, threadIdx, gridDim, blockDim, arguments...);
}
"""

_PICK_A_KERNEL = """\
const auto start = [&](auto copy) {
            detail::trampoline_kernel<Kernel, ConfigProvider, T, IsDynamic, decltype(copy)::value>
                <<<num_blocks, num_threads, shared_bytes, stream>>>(args...);
        };
        bool is_listed = false;
        host::for_each_arch([&](auto copy) {
            is_listed |= copy == arch;
            if(copy == arch) start(copy);
        });
        if(!is_listed)
            start(std::integral_constant<host::target_arch, host::target_arch::unknown>());
"""

_ARCH_OF_STREAM = """\
inline target_arch arch_of(hipStream_t stream)
{
    target_arch arch;
    ROCRAND_HIP_FATAL_ASSERT(get_device_arch(stream, arch));
    return arch;
}

"""


def later_tree(source, folder):
    tree = copy_tree(source, folder)
    rng = tree / RNG
    for path in rng.glob("*sobol*"):
        path.unlink()
    _test_dispatch_by_value(rng)
    _list_architectures(rng)
    _pass_the_architecture_to_providers(rng)
    _launch_by_architecture(rng)
    _let_mt19937_follow_its_config(rng)
    for name in GENERATOR_FILES:
        _make_kernels_structs(rng / f"{name}.hpp")
    _split_xorwow(rng)
    return tree


def register_incompletely(tree):
    """The host recognises each architecture, but code that is compiled for one does not."""
    rewrite(tree / RNG / "config_types.hpp", r"(return target_arch::)gfx\w+", r"\1unknown")


def rewrite(path, pattern, replacement):
    """As `plant`, with a regular expression."""
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.DOTALL)
    assert count, f"{pattern!r} is not in {path.name}"
    path.write_text(text)


def _test_dispatch_by_value(rng):
    switch = "USE_DEVICE_DISPATCH"
    plant(rng, "common.hpp", f"#define {switch}\n", f"#define {switch} 1\n")
    plant(rng, "config_types.hpp", f"#ifdef {switch}", f"#if {switch}")
    plant(rng, "config_types.hpp", f"!defined({switch})", f"!{switch}")


def _list_architectures(rng):
    types = rng / "config_types.hpp"
    for last, added in {
        "    gfx1102 = 1102,\n": "    gfx1201 = 1201,\n",
        "target_arch::gfx1102;\n": "#elif defined(__gfx1201__)\n    return target_arch::gfx1201;\n",
        '"gfx1102"': ', "gfx1201"',
        "target_arch::gfx1102,\n": "        target_arch::gfx1201,\n",
    }.items():
        plant(rng, types.name, last, last + added)
    names = re.findall(r"(gfx\w+) += \d+,", types.read_text())
    listing = _ARCH_LIST.format(entries="".join(f"    target_arch::{x},\n" for x in names))
    rewrite(types, r"enum class target_arch.*?\};\n", lambda enum: enum[0] + listing)
    rewrite(types, r"\} // end namespace", lambda end: _ARCH_OF_STREAM + end[0])


def _pass_the_architecture_to_providers(rng):
    types = rng / "config_types.hpp"
    takers = "device_config|get_generator_config_device|get_least_common_grid_size"
    takers += "|is_single_tile_config|get_block_size"
    head = rf"(template<[^<>]*)(>\s*__host__ __device__[\w\s]*\b(?:{takers})\()"
    rewrite(types, head, r"\1, target_arch Arch\2")
    rewrite(types, rf"\b((?:{takers})<[^<>]*)(>\(is_dynamic\))", r"\1, Arch\2")
    plant(rng, types.name, "dynamic_config ? get_device_arch()", "dynamic_config ? Arch")


def _launch_by_architecture(rng):
    system = rng / "system.hpp"
    rewrite(system, r"template<auto Kernel, typename ConfigProvider, .*?\n\}\n", _TRAMPOLINE)
    rewrite(system, r"detail::kernel_wrapper<.*?;\n", _PICK_A_KERNEL)
    plant(rng, system.name, "auto Kernel", "class Kernel")
    plant(rng, system.name, " launch(dim3", " launch([[maybe_unused]] host::target_arch arch, dim3")
    on_host = "Kernel::template generate<host::target_arch::invalid>(block,"
    plant(rng, system.name, "Kernel(block,", on_host)


def _let_mt19937_follow_its_config(rng):
    plant(rng, "config/mt19937_config.hpp", "rocrand_host::detail", "rocrand_impl::host")
    plant(rng, "mt19937.hpp", "config/config_defaults.hpp", "config/mt19937_config.hpp")
    source = rng / "mt19937.hpp"
    rewrite(source, r"(launch<\s*init_engines_\w+<[^<>]*>)", r"\1, ConfigProvider")
    rewrite(source, r"(launch<generate_\w+<[^<>]*>)", r"\1, ConfigProvider, T, is_dynamic")


def _make_kernels_structs(source):
    def as_struct(function):
        qualifiers, name, rest = function.groups()
        rest = re.sub(r"(<[^<>()]*)(>\(IsDynamic\))", r"\1, Arch\2", rest)
        rest = rest.replace(" generate(", " host::generate(")  # which the member would hide
        member = f"template<target_arch Arch>\n{qualifiers} static void generate{rest}"
        return f"\nstruct {name}\n{{\n{member}}};\n"

    kernel = r"\n(__\w+__[\w\s]*?)\svoid (\w+)(\(dim3 +block_idx,.*?\n\}\n)"
    rewrite(source, kernel, as_struct)
    rewrite(source, r"(template launch<[^()]*>\()", r"\1arch_of(m_stream), ")


def _split_xorwow(rng):
    source, kernel = rng / "xorwow.hpp", "generate_xorwow<ConfigProvider, is_dynamic, T, "

    def twice(launch):
        whole = "(uintptr_t(data) / sizeof(T) | data_size) % Distribution::output_width == 0"
        without, with_ends = (launch[0].replace(kernel, kernel + x) for x in ("false, ", "true, "))
        return f"if({whole}) {without}\n{with_ends}"

    rewrite(source, r"class T, (class Distribution>\nstruct)", r"class T, bool HasEnds, \1")
    plant(rng, source.name, "if(output_width > 1 &&", "if(HasEnds && output_width > 1 &&")
    rewrite(source, r"return system_type::template launch<.*?;", twice)
