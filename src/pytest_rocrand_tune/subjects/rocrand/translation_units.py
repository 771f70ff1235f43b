"""Generates the C++ that puts rocRAND's private templates behind kernels/platform/variant.hpp.

Only the search, the patch check and the check of extreme engine outputs need these templates.
Everything else links with the library's own source files and uses its public API.
"""

from ...model.generator import Generator
from ...rocrand.generators import source_name, template_of
from .tree import Tree, can_build_one_ordering, has_arch_list, has_own_type

_GENERATOR = "using Generator = tune::rocrand::Generator;"
_STOCK = "#define TUNE_STOCK_CONFIG"
_PRETEND_GFX942 = '#include "rocrand/pretend_gfx942.hpp"'


def with_our_config(tree: Tree, generator: Generator, include: str) -> list[str]:
    """Declare the generator with a config provider of ours. `include` includes its header."""
    engine = f"template <class Provider> using Engine = {template_of(generator).name};"
    return [
        *_one_ordering(tree, generator),
        *_adapter(tree, generator, include, engine),
        _GENERATOR,
    ]


def with_stock_config(
    tree: Tree, generator: Generator, include: str, *, pretends: bool = False
) -> list[str]:
    """Declare the tree's own type for the generator, under the default ordering.

    With `pretends`, rocRAND takes the device for a gfx942.
    """
    if not has_own_type(tree, generator):
        return with_our_config(tree, generator, include)
    return [
        _STOCK,
        *_one_ordering(tree, generator),
        *([_PRETEND_GFX942] if pretends else []),
        *_adapter(tree, generator, include, _stock_engine(generator)),
        _GENERATOR,
    ]


def with_launch_check(
    tree: Tree, generator: Generator, include: str, *, pretends: bool
) -> list[str]:
    """Declare the tree's own type under the dynamic ordering, with a check of each launch."""
    return [
        _STOCK,
        *launch_check_prelude(pretends=pretends),
        *_adapter(tree, generator, include, _stock_engine(generator)),
        "using Generator = tune::rocrand::LaunchChecked<tune::rocrand::Generator>;",
    ]


def with_dynamic_kernels(
    tree: Tree, generator: Generator, include: str, *, pretends: bool
) -> list[str]:
    """Declare the tree's own type, with only the dynamic ordering's kernels where possible."""
    return [
        *_one_ordering(tree, generator),
        *([_PRETEND_GFX942] if pretends else []),
        *_adapter(tree, generator, include, _stock_engine(generator)),
        _GENERATOR,
    ]


def launch_check_prelude(*, pretends: bool) -> list[str]:
    """Return the part of the patch check that is the same for every generator."""
    return [*([_PRETEND_GFX942] if pretends else []), '#include "rocrand/launch_check.hpp"']


def shaper(generator: Generator) -> list[str]:
    """Declare the check of extreme engine outputs for a generator that is declared above."""
    engine = "tune::rocrand::Engine<tune::rocrand::Provider<TUNE_THREADS>>"
    shapes = f"tune::rocrand::{template_of(generator).shapes}"
    return [
        "#define TUNE_SHAPER",
        '#include "rocrand/shaper.hpp"',
        f"using Shaper = tune::rocrand::Shaper<{engine}, {shapes}>;",
    ]


def internals(tree: Tree, generator: Generator, include: str) -> str:
    """Return the object that gives the checks access to a library's private types."""
    template = template_of(generator)
    shapes = f"tune::rocrand::{template.shapes}"
    # Every check asks for the layout, so a wrong dispatch is reported whichever case is selected.
    checks_dispatch = can_build_one_ordering(tree) and not generator.quasi
    dispatch_check = "    tune::rocrand::require_static_kernels(ROCRAND_ORDERING_PSEUDO_DEFAULT);"
    lines = [
        '#include "rocrand/internals.hpp"',
        *(['#include "rocrand/dispatch_check.hpp"'] if checks_dispatch else []),
        include,
        "namespace tune::rocrand {",
        "using namespace rocrand_impl::host;",
        _stock_engine(generator),
        "}",
        "using Engine = tune::rocrand::Engine<void>;",
        "tune::u64 tune_lane_bytes(tune::Type type, tune::Distribution distribution) {",
        *([dispatch_check] if checks_dispatch else []),
        f"    return tune::rocrand::lane_bytes<{shapes}<Engine>, {template.counter_words}>(",
        "        type, distribution);",
        "}",
    ]
    if not generator.quasi:
        lines += [
            "TUNE_EXPORT tune::Error tune_shape(tune::u64 words, tune::Request* call, void* to) {",
            f"    return tune::shape<tune::rocrand::Shaper<Engine, {shapes}>>(words, *call, to);",
            "}",
        ]
    return "\n".join([*lines, ""])


def _one_ordering(tree: Tree, generator: Generator) -> list[str]:
    """Halve the build by compiling the kernels of one ordering. Sobol has only one anyway."""
    can_halve = can_build_one_ordering(tree) and not generator.quasi
    return ["#define TUNE_ONE_ORDERING"] if can_halve else []


def _stock_engine(generator: Generator) -> str:
    """Declare the template `Engine` as the tree's own type, whatever provider it is given."""
    name = f"{source_name(generator)}_generator"
    lines = [
        "#if defined(TUNE_ROCRAND_ON_HOST)",
        f"template <class> using Engine = {name}_host<false>;",
        "#else",
        f"template <class> using Engine = {name};",
        "#endif",
    ]
    return "\n".join(lines)


def _adapter(tree: Tree, generator: Generator, include: str, engine: str) -> list[str]:
    """Declare `tune::rocrand::Generator`. `engine` declares the template `Engine`."""
    template = template_of(generator)
    arguments = f"{template.shapes}, {template.counter_words}, {template.takes_offset:d}"
    return [
        *(["#define TUNE_HAS_ARCH_LIST"] if has_arch_list(tree) else []),
        '#include "rocrand/adapter.hpp"',
        include,
        "namespace tune::rocrand {",
        "using namespace rocrand_impl::host;",
        engine,
        f"using Generator = Adapter<Engine, {arguments}, TUNE_THREADS>;",
        "}",
    ]
