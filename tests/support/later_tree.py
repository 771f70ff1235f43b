"""Derives a tree with the shape of rocRAND 5.2 (ROCm 10.2) from that of ROCm 6.4.3.

The edits are ours, so the result is not AMD's release. It keeps the algorithms and the configs of
6.4.3, and has the changes that a tuner or a validator meets in the later releases:

- ROCm 7.0 and 7.1: mt19937 reads its config header, and its launch bound follows its config.
  USE_DEVICE_DISPATCH is tested by value.
- ROCm 7.2: a kernel is a struct that is instantiated for every listed architecture, and the host
  picks the instantiation. Only the one for the compiler's target has a body. Every generator
  asks for the device's architecture, on the host system too. xorwow has separate kernels for
  buffers with and without a partial vector.
- Up to ROCm 10.2: more architectures are known, and kernels have hidden visibility. xorwow's loop
  is unrolled on gfx942 and gfx908. Small Poisson tables are staged in shared memory. Sobol's
  tables are declared in a namespace. The bugs in `_fix_known_bugs` are fixed.
- Proposed for hipGraph: a graph owns the argument of a host function that it captures.
"""

import re
import shutil
from pathlib import Path

from .runs import plant

RNG = "library/src/rng"

_INCLUDE = "library/include/rocrand"
_LARGEST_COPIED_FILE = 2_000_000  # bytes
_NEW_ARCHITECTURES = ("gfx950", "gfx1150", "gfx1170", "gfx1171", "gfx1201")
_PSEUDO_HEADERS = ("lfsr113", "mrg", "mt19937", "mtgp32", "philox4x32_10", "threefry", "xorwow")
_HEADERS_WITH_LDS = ("lfsr113", "mrg", "philox4x32_10", "threefry", "xorwow")

# The statement that launches a generator's main kernel, split after the kernel's last argument.
_MAIN_LAUNCH = r"(return system_type::template launch<\s*generate_\w+<[^<>]*)(>.*?;)"


def later_tree(source, folder):
    """Derive the tree from the rocRAND 6.4.3 in `source`, and return its root inside `folder`.

    Files over 2 MB, which are all tables, are symbolic links into `source`. Replace such a link
    instead of writing through it.
    """
    tree = _copy_sources(source, folder / "roc rand$(x)")
    rng = tree / RNG
    plant(tree, "CMakeLists.txt", 'VERSION "3.3.0"', 'VERSION "5.2.0"')

    _test_dispatch_by_value(rng)
    _add_architectures(rng)
    _list_architectures(rng)
    _pass_the_architecture_to_providers(rng)
    _launch_by_architecture(rng)
    _let_mt19937_follow_its_config(rng)
    for name in _PSEUDO_HEADERS:
        _make_kernels_structs(rng / f"{name}.hpp")
    _make_sobols_host_kernel_a_struct(rng)

    _split_xorwow_by_alignment(rng)
    _unroll_xorwow(rng)
    _stage_poisson_tables_in_lds(rng)
    _hide_kernels(rng)
    _move_sobol_tables_to_a_namespace(tree)
    _let_graphs_own_host_function_arguments(rng)
    _fix_known_bugs(tree)
    return tree


def register_incompletely(tree):
    """Make device code take every architecture for `unknown`, while the host still knows it."""
    rewrite(tree / RNG / "config_types.hpp", r"(return target_arch::)gfx\w+", r"\1unknown")


def rewrite(path, pattern, replacement):
    """Replace every match of a regular expression in a file, and fail if there is none."""
    text, count = re.subn(pattern, replacement, path.read_text(), flags=re.DOTALL)
    assert count, f"{pattern!r} is not in {path.name}"
    path.write_text(text)


def _copy_sources(source, tree):
    """Copy everything that the library is built from to `tree`, and return `tree`."""

    def copy_or_link(original, destination):
        if Path(original).stat().st_size > _LARGEST_COPIED_FILE:
            Path(destination).symlink_to(Path(original).resolve())
        else:
            shutil.copyfile(original, destination)

    shutil.copytree(source / "library", tree / "library", copy_function=copy_or_link)
    shutil.copyfile(source / "CMakeLists.txt", tree / "CMakeLists.txt")
    return tree


def _test_dispatch_by_value(rng):
    """Let a value of zero turn USE_DEVICE_DISPATCH off."""
    macro = "USE_DEVICE_DISPATCH"
    plant(rng, "common.hpp", f"#define {macro}\n", f"#define {macro} 1\n")
    plant(rng, "config_types.hpp", f"#ifdef {macro}", f"#if {macro}")
    plant(rng, "config_types.hpp", f"!defined({macro})", f"!{macro}")


def _add_architectures(rng):
    """Add the later architectures to the enum, the `#elif` chain and the parser's two arrays."""
    entry_after = {
        "    gfx1102 = 1102,\n": "    {arch} = {number},\n",
        "target_arch::gfx1102;\n": "#elif defined(__{arch}__)\n    return target_arch::{arch};\n",
        '"gfx1102"': ',\n        "{arch}"',
        "target_arch::gfx1102,\n": "        target_arch::{arch},\n",
    }
    for last_entry, entry in entry_after.items():
        new_entries = [
            entry.format(arch=arch, number=arch.removeprefix("gfx")) for arch in _NEW_ARCHITECTURES
        ]
        plant(rng, "config_types.hpp", last_entry, last_entry + "".join(new_entries))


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

_ARCH_OF_STREAM = """\
inline target_arch arch_of(hipStream_t stream)
{
    target_arch arch;
    ROCRAND_HIP_FATAL_ASSERT(get_device_arch(stream, arch));
    return arch;
}

"""


def _list_architectures(rng):
    """Add the list of architectures for which kernels are instantiated, and `for_each_arch`."""
    header = rng / "config_types.hpp"
    names = re.findall(r"(gfx\w+) += \d+,", header.read_text())
    entries = "".join(f"    target_arch::{name},\n" for name in names)
    arch_list = _ARCH_LIST.format(entries=entries)
    rewrite(header, r"enum class target_arch.*?\};\n", lambda enum: enum[0] + arch_list)
    rewrite(header, r"\} // end namespace", lambda end: _ARCH_OF_STREAM + end[0])


def _pass_the_architecture_to_providers(rng):
    """Give each function that reads a config at compile time the template parameter `Arch`."""
    header = rng / "config_types.hpp"
    functions = (
        "device_config|get_generator_config_device|get_least_common_grid_size"
        "|is_single_tile_config|get_block_size"
    )
    definition = rf"(template<[^<>]*)(>\s*__host__ __device__[\w\s]*\b(?:{functions})\()"
    call = rf"\b((?:{functions})<[^<>]*)(>\(is_dynamic\))"
    rewrite(header, definition, r"\1, target_arch Arch\2")
    rewrite(header, call, r"\1, Arch\2")
    plant(rng, header.name, "dynamic_config ? get_device_arch()", "dynamic_config ? Arch")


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

_LAUNCH_FOR_ARCH = """\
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


def _launch_by_architecture(rng):
    """Make both systems take a kernel struct and the architecture that was found at run time."""
    header = rng / "system.hpp"
    rewrite(header, r"template<auto Kernel, typename ConfigProvider, .*?\n\}\n", _TRAMPOLINE)
    rewrite(header, r"detail::kernel_wrapper<.*?;\n", _LAUNCH_FOR_ARCH)
    plant(rng, header.name, "auto Kernel", "class Kernel")
    plant(rng, header.name, " launch(dim3", " launch([[maybe_unused]] host::target_arch arch, dim3")
    call_on_host = "Kernel::template generate<host::target_arch::invalid>(block,"
    plant(rng, header.name, "Kernel(block,", call_on_host)


def _let_mt19937_follow_its_config(rng):
    """Make mt19937 include its config header and take its launch bounds from its provider."""
    header = rng / "mt19937.hpp"
    plant(rng, "config/mt19937_config.hpp", "rocrand_host::detail", "rocrand_impl::host")
    plant(rng, header.name, "config/config_defaults.hpp", "config/mt19937_config.hpp")
    rewrite(header, r"(launch<\s*init_engines_\w+<[^<>]*>)", r"\1, ConfigProvider")
    rewrite(header, r"(launch<generate_\w+<[^<>]*>)", r"\1, ConfigProvider, T, is_dynamic")


def _make_kernels_structs(header):
    """Turn each kernel function of a pseudo-random generator into a struct with `generate`."""

    def as_struct(function):
        qualifiers, name, definition = function.groups()
        definition = re.sub(r"(<[^<>()]*)(>\(IsDynamic\))", r"\1, Arch\2", definition)
        # The new member would hide mtgp32's free function of the same name.
        definition = definition.replace(" generate(", " host::generate(")
        member = f"template<target_arch Arch>\n{qualifiers} static void generate{definition}"
        return f"\nstruct {name}\n{{\n{member}}};\n"

    rewrite(header, r"\n(__\w+__[\w\s]*?)\svoid (\w+)(\(dim3 +block_idx,.*?\n\}\n)", as_struct)
    _pass_the_architecture_to_launches(header)


def _pass_the_architecture_to_launches(header):
    rewrite(header, r"(template launch<[^()]*>\()", r"\1arch_of(m_stream), ")


_SOBOL_HOST_KERNEL = """\
template<unsigned int Width, bool Scrambled, class Engine, class Constant, class T, class D>
struct generate_sobol_host
{
    template<target_arch, class... A>
    static void generate(A... arguments)
    {
        run_sobol_thread<Width, Scrambled, Engine, Constant, T, D>(arguments...);
    }
};

"""


def _make_sobols_host_kernel_a_struct(rng):
    """Adapt Sobol's launch on the host. On the device it bypasses the system, as in 6.4.3."""
    header = rng / "sobol.hpp"
    plant(rng, header.name, "void generate_sobol_host(", "void run_sobol_thread(")
    after_the_kernels = r"template<[^<>]*>\nstruct sobol_device_engine;"
    rewrite(header, after_the_kernels, lambda declaration: _SOBOL_HOST_KERNEL + declaration[0])
    _pass_the_architecture_to_launches(header)


def _add_kernel_flag(header, flag, guard):
    """Add a last `bool` parameter to a generator's main kernel, and set it where `guard` holds.

    `guard` is the head of a C++ `if` statement. Both instantiations of the kernel are compiled.
    """

    def launch_either(launch):
        head, tail = launch.groups()
        return f"{{ {guard} {head}, true{tail}\n{head}, false{tail} }}"

    rewrite(header, r"(>\nstruct generate_)", rf", bool {flag}\1")
    rewrite(header, _MAIN_LAUNCH, launch_either)


def _split_xorwow_by_alignment(rng):
    """Give xorwow a second kernel, without the code for a partial first or last vector."""
    guard = "if((uintptr_t(data) / sizeof(T) | data_size) % Distribution::output_width != 0)"
    _add_kernel_flag(rng / "xorwow.hpp", "HasPartialVector", guard)
    plant(rng, "xorwow.hpp", "if(output_width > 1 &&", "if(HasPartialVector && output_width > 1 &&")


_UNROLL = """\
#if defined(__gfx908__) || defined(__gfx942__)
    constexpr int copies_of_body = sizeof(T) < 4 ? 4 : 2;
    #pragma unroll copies_of_body
#endif
"""


def _unroll_xorwow(rng):
    main_loop = "    while(index < vec_n)\n"
    plant(rng, "xorwow.hpp", main_loop, _UNROLL + main_loop)


_LDS_MEMBERS = """\
    static constexpr unsigned int lds_entries = 128;

    bool fits_lds() const
    {
        return m_distribution.size <= lds_entries;
    }

    // Every thread of the block must call this. Its copy of the object then reads shared memory.
    __forceinline__ __device__ void move_to_lds()
    {
        __shared__ double       probability[lds_entries];
        __shared__ unsigned int alias[lds_entries];
        for(unsigned int entry = threadIdx.x; entry < m_distribution.size; entry += blockDim.x)
        {
            probability[entry] = m_distribution.probability[entry];
            alias[entry]       = m_distribution.alias[entry];
        }
        __syncthreads();
        m_distribution.probability = probability;
        m_distribution.alias       = alias;
    }

"""

_HAS_ALIAS_TABLE = """
template<class D>
constexpr bool has_alias_table
    = std::is_base_of_v<discrete_distribution_base<DISCRETE_METHOD_ALIAS>, D>;
"""

_MOVE_TO_LDS = """\
#ifdef __HIP_DEVICE_COMPILE__
    if constexpr(UseLDS)
        distribution.move_to_lds();
#endif
"""


def _stage_poisson_tables_in_lds(rng):
    """Add kernels that read an alias table of at most 128 entries from shared memory (LDS).

    As upstream, the MRG kernels get the parameter but never set it, because they wrap the
    distribution in another type.
    """
    rewrite(
        rng / "distribution/discrete.hpp",
        r"private:\n    rocrand_discrete_distribution_st m_distribution;\n\};\n",
        lambda class_end: _LDS_MEMBERS + class_end[0] + _HAS_ALIAS_TABLE,
    )
    plant(rng, "distribution/poisson.hpp", ": private discrete_", ": public discrete_")
    guard = "if constexpr(has_alias_table<Distribution>) if(distribution.fits_lds())"
    for name in _HEADERS_WITH_LDS:
        header = rng / f"{name}.hpp"
        _add_kernel_flag(header, "UseLDS", guard)
        kernel_head = r"bool UseLDS>\nstruct generate_.*?distribution\)\n\{\n"
        rewrite(header, kernel_head, lambda head: head[0] + _MOVE_TO_LDS)


def _hide_kernels(rng):
    """Declare the kernels as ROCRAND_INTERNAL_KERNEL, which the library does not export."""
    macro = "ROCRAND_INTERNAL_KERNEL"
    for name in ("system.hpp", "sobol.hpp"):
        plant(rng, name, "\n__global__", f"\n{macro}")
    definition = f'#define {macro} __global__ __attribute__((visibility("hidden")))\n\n'
    first_include = "#include <rocrand/rocrand_common.h>"
    plant(rng, "common.hpp", first_include, definition + first_include)


def _move_sobol_tables_to_a_namespace(tree):
    """Declare Sobol's tables in `rocrand_device::detail`. The direction vectors keep C names."""
    declaration = r'(?:extern "C"|static const) [^;]*;\n'
    in_namespace = r"namespace rocrand_device {\nnamespace detail {\n\g<0>}\n}\n"
    for pattern in ("*sobol*_precomputed.h", "*sobol*_constants.h"):
        for header in (tree / _INCLUDE).glob(pattern):
            rewrite(header, declaration, in_namespace)

    table_name = r"\b(?:rocrand_h_\w*sobol\d+_direction_vectors|h_scrambled_sobol\d+_constants)\b"
    for user in (tree / "library/src/rocrand.cpp", tree / RNG / "sobol.hpp"):
        rewrite(user, table_name, r"rocrand_device::detail::\g<0>")


_LAUNCH_HOST_FUNC = """\
template<class T>
struct captured_call
{
    hipHostFn_t function;
    T           argument;

    // The function deletes its argument, so each launch of the graph passes a new copy.
    static void replay(void* self)
    {
        const captured_call& call = *static_cast<captured_call*>(self);
        call.function(new T(call.argument));
    }

    static void destroy(void* self)
    {
        delete static_cast<captured_call*>(self);
    }
};

template<class T>
hipError_t launch_host_func(hipStream_t stream, hipHostFn_t function, T* argument)
{
    hipStreamCaptureStatus capture;
    hipGraph_t             graph;
    if(const hipError_t failure = hipStreamGetCaptureInfo_v2(stream, &capture, nullptr, &graph))
        return failure;
    if(capture != hipStreamCaptureStatusActive)
        return hipLaunchHostFunc(stream, function, argument);

    auto* call = new captured_call<T>{function, *argument};
    delete argument;
    hipUserObject_t owner;
    if(const hipError_t failure
       = hipUserObjectCreate(&owner, call, call->destroy, 1, hipUserObjectNoDestructorSync))
        return failure;
    const hipError_t retained = hipGraphRetainUserObject(graph, owner, 1, 0);
    (void)hipUserObjectRelease(owner, 1);
    return retained == hipSuccess ? hipLaunchHostFunc(stream, call->replay, call) : retained;
}

"""


def _let_graphs_own_host_function_arguments(rng):
    """Send every host function through a wrapper that makes the four graph calls."""
    header = rng / "system.hpp"
    plant(rng, header.name, "= hipLaunchHostFunc(", "= detail::launch_host_func(")
    member = r"(static rocrand_status\s+launch_host_func\([^()]*)void\* userData"
    rewrite(header, member, r"template<class Argument>\n    \1Argument* userData")
    first_function = "inline rocrand_status is_stream_blocking("
    plant(rng, header.name, first_function, _LAUNCH_HOST_FUNC + first_function)


def _fix_known_bugs(tree):
    """Make those fixes from upstream's changelog that take only a line or two."""
    rng = tree / RNG
    sobol = rng / "sobol.hpp"

    # ROCm 7.12: Threefry stores its ordering, so its dynamic configs take effect.
    rewrite(rng / "threefry.hpp", r"(set_order\(.*?)(reset\(\);)", r"\1m_order = order;\n\2")

    # After ROCm 7.12: the 64-bit Sobol generators keep all 64 bits of an offset.
    rewrite(sobol, r"const unsigned int +offset\b", "const Constant offset")
    plant(rng, sobol.name, "const unsigned int,", "const Constant,")
    rewrite(sobol, r"unsigned int( +m_current_offset)", r"constant_type\1")
    plant(rng, sobol.name, "<unsigned int>(m_offset)", "<constant_type>(m_offset)")
    for name in ("rocrand_sobol64.h", "rocrand_scrambled_sobol64.h"):
        rewrite(tree / _INCLUDE / name, r"unsigned int +offset\b", "unsigned long long offset")

    # ROCm 10.1: rocrand.h compiles as C, where HIP's headers do not define __half.
    half = "typedef __half half;"
    half_for_c = "#ifndef __cplusplus\ntypedef unsigned short __half;\n#endif\n"
    plant(tree / _INCLUDE, "rocrand.h", half, half_for_c + half)

    # ROCm 10.2: scrambled Sobol reads its scrambling constants, not its direction vectors.
    plant(rng, sobol.name, "get_direction_vectors(&m_scr", "get_scramble_constants(&m_scr")

    # ROCm 10.2: Sobol does not abort at exit if a device reset has already freed its tables.
    plant(rng, sobol.name, "system_type::free(", "(void)hipFree(")
