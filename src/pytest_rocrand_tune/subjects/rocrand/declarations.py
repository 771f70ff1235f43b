"""The lines of C++ that put one of rocRAND's generators behind kernels/platform/variant.hpp."""

from ...model.generator import Generator
from .generators import TEMPLATES, source_name
from .tree import Tree
from .versions import can_build_one_ordering, has_arch_list


def with_our_provider(tree: Tree, generator: Generator) -> list[str]:
    engine = f"template <class Provider> using Engine = {TEMPLATES[generator.name].type};"
    return [
        *(["#define TUNE_ONE_ORDERING"] if can_build_one_ordering(tree) else []),
        *_adapted(tree, generator, [engine]),
        "using Generator = tune::rocrand::Generator;",
    ]


def as_it_is(tree: Tree, generator: Generator) -> list[str]:
    shapes = f"tune::rocrand::{TEMPLATES[generator.name].shapes}"
    return [
        "#define TUNE_AS_IS",
        *_adapted(tree, generator, _own_engine(generator)),
        "using Generator = tune::rocrand::Generator;",
        "#define TUNE_SHAPER",
        '#include "rocrand/shaper.hpp"',
        f"using Shaper = tune::rocrand::Shaper<tune::rocrand::Engine<void>, {shapes}>;",
    ]


def watched(tree: Tree, generator: Generator, *, stands_in: bool) -> list[str]:
    """For a patched copy."""
    return [
        "#define TUNE_AS_IS",
        *(['#include "rocrand/stand_in.hpp"'] if stands_in else []),
        '#include "rocrand/watched.hpp"',
        *_adapted(tree, generator, _own_engine(generator)),
        "using Generator = tune::rocrand::Watched<tune::rocrand::Generator>;",
    ]


def library_source(tree: Tree, generator: Generator) -> str | None:
    """The file that rocRAND's own build compiles for the generator."""
    name = f"rng/generator_type_{source_name(generator)}.cpp"
    if f"rocrand/library/src/{name}" not in tree.snapshot.files:
        return None
    lines = ["#define TUNE_HAS_ARCH_LIST", '#include "rocrand/one_arch.hpp"']
    return "\n".join([*(lines if has_arch_list(tree) else []), f'#include "{name}"', ""])


def _own_engine(generator: Generator) -> list[str]:
    own = f"{source_name(generator)}_generator"
    return [
        "#if defined(TUNE_ROCRAND_ON_HOST)",
        f"template <class> using Engine = {own}_host<false>;",
        "#else",
        f"template <class> using Engine = {own};",
        "#endif",
    ]


def _adapted(tree: Tree, generator: Generator, engine: list[str]) -> list[str]:
    """Declares `tune::rocrand::Generator`, given lines that declare the template `Engine`."""
    template = TEMPLATES[generator.name]
    lines = ["#define TUNE_HAS_ARCH_LIST"] if has_arch_list(tree) else []
    lines += ['#include "rocrand/adapter.hpp"', f'#include "rng/{template.header}"']
    if f"rocrand/library/src/{template.extra_source}" in tree.snapshot.files:
        include = f'#include "{template.extra_source}"'
        lines += ["#if !defined(__HIP_DEVICE_COMPILE__)", include, "#endif"]
    facts = f"{template.shapes}, {template.counter_words}, {template.takes_offset:d}"
    return [
        *lines,
        "namespace tune::rocrand {",
        "using namespace rocrand_impl::host;",
        *engine,
        f"using Generator = Adapter<Engine, {facts}, TUNE_THREADS>;",
        "}",
    ]
