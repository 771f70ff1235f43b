"""The lines of C++ that put one of rocRAND's generators behind kernels/platform/variant.hpp."""

import re

from ...model.generator import Generator
from ...rocrand.generators import source_name, template_of
from .tree import Tree, can_build_one_ordering, has_arch_list, has_own_type, table_of

_LISTING = "rocrand/library/src/rng/generator_types.hpp"
_INSTANCE = re.compile(r"extern\s+template\s+struct\s+generator_type\s*<\s*(\w+?)_generator[^;]*;")
_INCLUDE = re.compile(r'#\s*include\s*"(\w+\.hpp)"')


def with_our_provider(tree: Tree, generator: Generator, include: str) -> list[str]:
    """`include` is the line for the generator's header."""
    engine = f"template <class Provider> using Engine = {template_of(generator).name};"
    return [
        *_one_ordering(tree, generator),
        *_adapted(tree, generator, include, [engine]),
        "using Generator = tune::rocrand::Generator;",
    ]


def as_it_is(tree: Tree, generator: Generator, include: str) -> list[str]:
    """A user's own generator, which has no public interface, under the default ordering."""
    if has_own_type(tree, generator):
        adapted = _adapted(tree, generator, include, _own_engine(generator))
        lines = ["#define TUNE_AS_IS", *_one_ordering(tree, generator), *adapted]
        lines.append("using Generator = tune::rocrand::Generator;")
    else:
        lines = with_our_provider(tree, generator, include)
    engine = "tune::rocrand::Engine<tune::rocrand::Provider<TUNE_THREADS>>"
    shapes = f"tune::rocrand::{template_of(generator).shapes}"
    return [
        *lines,
        "#define TUNE_SHAPER",
        '#include "rocrand/shaper.hpp"',
        f"using Shaper = tune::rocrand::Shaper<{engine}, {shapes}>;",
    ]


def patched(tree: Tree, generator: Generator, include: str, *, stands_in: bool) -> list[str]:
    """The tree's own type under the default ordering, for a patched copy."""
    return [
        "#define TUNE_AS_IS",
        *_one_ordering(tree, generator),
        *(['#include "rocrand/stand_in.hpp"'] if stands_in else []),
        *_adapted(tree, generator, include, _own_engine(generator)),
        "using Generator = tune::rocrand::Generator;",
    ]


def watched(tree: Tree, generator: Generator, include: str, *, stands_in: bool) -> list[str]:
    """The same under the dynamic ordering. A call that does not launch its config fails."""
    return [
        "#define TUNE_AS_IS",
        *(['#include "rocrand/stand_in.hpp"'] if stands_in else []),
        '#include "rocrand/watched.hpp"',
        *_adapted(tree, generator, include, _own_engine(generator)),
        "using Generator = tune::rocrand::Watched<tune::rocrand::Generator>;",
    ]


def own_source(tree: Tree, generator: Generator) -> str | None:
    """The file that rocRAND's own build compiles for the generator."""
    name = f"rng/generator_type_{source_name(generator)}.cpp"
    if f"rocrand/library/src/{name}" not in tree.snapshot.files:
        return None
    lines = ["#define TUNE_HAS_ARCH_LIST", '#include "rocrand/one_arch.hpp"']
    return "\n".join([*(lines if has_arch_list(tree) else []), f'#include "{name}"', ""])


def library(tree: Tree, generator: Generator) -> str:
    """The tree's own `rocrand.cpp` and `generator_type_*.cpp`, as one file for one generator.

    The others are not built, so a change to one's header leaves their libraries as they were.
    """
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


def _one_ordering(tree: Tree, generator: Generator) -> list[str]:
    """Sobol has one ordering anyway, which rocRAND counts as dynamic."""
    is_halved = can_build_one_ordering(tree) and not generator.quasi
    return ["#define TUNE_ONE_ORDERING"] if is_halved else []


def _own_engine(generator: Generator) -> list[str]:
    own = f"{source_name(generator)}_generator"
    return [
        "#if defined(TUNE_ROCRAND_ON_HOST)",
        f"template <class> using Engine = {own}_host<false>;",
        "#else",
        f"template <class> using Engine = {own};",
        "#endif",
    ]


def _adapted(tree: Tree, generator: Generator, include: str, engine: list[str]) -> list[str]:
    """Declares `tune::rocrand::Generator`, given lines that declare the template `Engine`."""
    template = template_of(generator)
    lines = ["#define TUNE_HAS_ARCH_LIST"] if has_arch_list(tree) else []
    lines += ['#include "rocrand/adapter.hpp"', include, *table_lines(tree, generator)]
    facts = f"{template.shapes}, {template.counter_words}, {template.takes_offset:d}"
    return [
        *lines,
        "namespace tune::rocrand {",
        "using namespace rocrand_impl::host;",
        *engine,
        f"using Generator = Adapter<Engine, {facts}, TUNE_THREADS>;",
        "}",
    ]


def table_lines(tree: Tree, generator: Generator) -> list[str]:
    """They define the table that rocRAND's build compiles beside the generator, if it has one."""
    if not template_of(generator).extra_source:
        return []
    return ["#if !defined(__HIP_DEVICE_COMPILE__)", *_table(tree, generator), "#endif"]


def _table(tree: Tree, generator: Generator) -> list[str]:
    path = f"rocrand/library/src/{(name := table_of(tree.root, generator))}"
    if path not in tree.snapshot.files:
        return []
    if not name.endswith(".bin"):
        return [f'#include "{name}"']
    symbol = f"rocrand_h_{generator.name}_direction_vectors"
    steps = [".pushsection .rodata", ".p2align 8", f".globl {symbol}", f".hidden {symbol}"]
    steps += [f"{symbol}:", f'.incbin \\"{path}\\"', ".popsection"]
    return ['asm("' + "\\n".join(steps) + '");']
