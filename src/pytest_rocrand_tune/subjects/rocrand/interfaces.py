"""The C++ that puts rocRAND's C API, its C++ wrapper and its device API behind variant.hpp.

Each of the three links the library of one generator. That is the tree's own `rocrand.cpp` and
`generator_type_*.cpp`, compiled as one file in which the other generators are not built. So a
change to one generator's header leaves the libraries of the others as they were.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from ...build.recipe import Recipe, Snapshot
from ...model.generator import Generator
from ...platforms.toolchain import Toolchain
from .entry_points import table_lines
from .generators import source_name, template_of
from .promises import PROMISES, State
from .tree import Tree, can_build_one_ordering, has_arch_list

_LISTING = "rocrand/library/src/rng/generator_types.hpp"
_INSTANCE = re.compile(r"extern\s+template\s+struct\s+generator_type\s*<\s*(\w+?)_generator[^;]*;")
_INCLUDE = re.compile(r'#\s*include\s*"(\w+\.hpp)"')
_WORDS = {"uint32": "unsigned int", "uint64": "unsigned long long"}


class Interface(NamedTuple):
    name: str
    adapter: Recipe  # an object, which a change inside the library leaves as it was
    whole: Recipe  # linked with the library


def interfaces_of(
    tree: Tree, snapshot: Snapshot, generator: Generator, toolchain: Toolchain
) -> list[Interface]:
    """The C API, the C++ wrapper and, if the generator has one, the device API."""
    sources = {"C API": _c_api_source(generator), "C++ wrapper": _wrapper_source(generator)}
    if state := PROMISES[generator.name].state:
        sources["device API"] = _device_api_source(generator, state)
    library, found = library_of(tree, snapshot, generator, toolchain), []
    for name, source in sources.items():
        adapter = Recipe(
            name=f"the {name} of {generator.name}",
            snapshot=snapshot,
            entry_point=source,
            toolchain=toolchain,
            product="object",
        )
        whole = replace(adapter, entry_point="", product="library", links=(library, adapter))
        found.append(Interface(name, adapter, whole))
    return found


def library_of(
    tree: Tree, snapshot: Snapshot, generator: Generator, toolchain: Toolchain
) -> Recipe:
    if "--cuda-host-only" in toolchain.flags:  # so that host_runtime.hpp can name the device code
        toolchain = replace(toolchain, flags=(*toolchain.flags, "-fuse-cuid=none"))
    return Recipe(
        name=f"the library's own source for {generator.name}",
        snapshot=snapshot,
        entry_point=_library_source(tree, generator),
        toolchain=toolchain,
        product="object",
    )


def _library_source(tree: Tree, generator: Generator) -> str:
    name, template = source_name(generator), template_of(generator)
    listing = tree.snapshot.files.get(_LISTING, b"").decode(errors="replace")
    others = dict.fromkeys(x for x in _INSTANCE.findall(listing) if x != name)
    lines = ["#define TUNE_AS_IS"]
    # No host generator has the dynamic ordering, nor has mt19937, which is slow to compile.
    if can_build_one_ordering(tree) and not generator.quasi:
        refuses = f"({generator.refuses_tuned_values:d} && !defined(TUNE_NOT_RUN))"
        lines += [f"#if defined(TUNE_ROCRAND_ON_HOST) || {refuses}"]
        lines += ["#define TUNE_ONE_ORDERING", "#endif"]
    lines += [
        "#if defined(TUNE_ROCRAND_ON_HOST)",
        "#define TUNE_ARCH unknown",
        "#endif",
        *(["#define TUNE_HAS_ARCH_LIST"] if has_arch_list(tree) else []),
        '#include "rocrand/library.hpp"',
        f'#include "rng/generator_type_{name}.cpp"',
        *table_lines(tree, generator),
        "namespace rocrand_impl::host {",
        "template <> struct generator_type<tune::rocrand::NotBuilt>",
        f"    : tune::rocrand::Refusal<{name}_generator_host<false>> {{}};",
        "}",
        *(f"#define {x}_generator tune::rocrand::NotBuilt" for x in others),
        *(f"#define {x}_generator_host tune::rocrand::NotBuiltOnHost" for x in others),
        *_own_shapes(generator),
        f'#line 1 "{_LISTING}"',
        _without_generators(listing, str(template.header)),
        '#include "rocrand.cpp"',
    ]
    return "\n".join([*lines, ""])


def _without_generators(listing: str, own_header: str) -> str:
    """This copy of generator_types.hpp comes first, so its guard keeps the file itself out."""
    kept = (own_header, "generator_type.hpp")
    listing = _INCLUDE.sub(lambda x: x[0] if x[1] in kept else "", _INSTANCE.sub("", listing))
    return re.sub(r'(#\s*include\s*")(?=\w+\.hpp")', r"\1rng/", listing)


def _own_shapes(generator: Generator) -> list[str]:
    """The width of a thread's store and the check of extreme words need the private types."""
    own, template = (
        f"rocrand_impl::host::{source_name(generator)}_generator",
        template_of(generator),
    )
    shapes = f"tune::rocrand::{template.shapes}"
    lines = [
        "#if defined(TUNE_ROCRAND_ON_HOST)",
        f"using Engine = {own}_host<false>;",
        "#else",
        f"using Engine = {own};",
        "#endif",
        "tune::u64 tune_lane_bytes(tune::Type type, tune::Distribution distribution) {",
        f"    return tune::rocrand::lane_bytes<{shapes}<Engine>, {template.counter_words}>(",
        "        type, distribution);",
        "}",
    ]
    if generator.quasi:
        return lines
    return [
        *lines,
        "TUNE_EXPORT tune::Error tune_shape(tune::u64 words, tune::Request* request, void* to) {",
        f"    return tune::shape<tune::rocrand::Shaper<Engine, {shapes}>>(words, *request, to);",
        "}",
    ]


def _c_api_source(generator: Generator) -> str:
    promises = PROMISES[generator.name]
    facts = f"rocrand_rng_type({promises.rng_type}), {promises.takes_offset:d}"
    return _variant(
        *(["#define TUNE_QUASI"] if generator.quasi else []),
        '#include "rocrand/c_api.hpp"',
        f"using Generator = tune::rocrand::CApi<{facts}>;",
    )


def _wrapper_source(generator: Generator) -> str:
    engine = f"rocrand_cpp::{source_name(generator).removesuffix('_20')}"
    facts = f"{engine}, {PROMISES[generator.name].wrapper_takes_offset:d}"
    return _variant(
        *(["#define TUNE_QUASI"] if generator.quasi else []),
        '#include "rocrand/wrapper.hpp"',
        f"using Generator = tune::rocrand::Wrapper<{facts}>;",
        f"TUNE_EXPORT const char* tune_uses() {{ return tune::rocrand::uses_of<{facts}>(); }}",
    )


def _device_api_source(generator: Generator, state: State) -> str:
    lines = ['#include "rocrand/device_api.hpp"']
    if generator.name == "mtgp32":
        lines += [
            '#include "rocrand/rocrand_mtgp32_11213.h"',
            "mtgp32_fast_params* tune::rocrand::mtgp32_parameters() {",
            "    return mtgp32dc_params_fast_11213;",
            "}",
        ]
    lines.append(f"using State = rocrand_state_{source_name(generator)};")
    for x in state.functions:
        lines.append(f"TUNE_DEVICE_{x.kind}({x.name}, {_WORDS.get(x.type, x.type)}, {x.form})")
    calls = ", ".join(f"call_{x.name}" for x in state.functions)
    facts = f"State, {_WORDS[generator.own_words.type]}, {state.skips}, {calls}"
    lines += [f"using Generator = tune::rocrand::DeviceApi<{facts}>;", "TUNE_DEVICE_API_EXPORTS"]
    return _variant(*lines)


def _variant(*lines: str) -> str:
    return "\n".join([*lines, '#include "platform/variant.hpp"', ""])
