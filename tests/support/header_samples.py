"""Config headers and a small tree in the shape of rocRAND's, written for the tests."""

import subprocess
from pathlib import Path

from pytest_rocrand_tune.headers.destination import PATCH, Destination
from pytest_rocrand_tune.headers.merge import choice_of, merge
from pytest_rocrand_tune.headers.selector import parse_selector
from pytest_rocrand_tune.model.errors import Text
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.rocrand.layout import config_folder, enum_name, rng_folder
from pytest_rocrand_tune.tuning.publish import publish
from pytest_rocrand_tune.tuning.written_files import WrittenFiles
from support.results_samples import make_result, save

XORWOW = GENERATORS["xorwow"]
THREADS = "case target_arch::gfx942: return 64;\ncase target_arch::gfx90a: return 32;"
BLOCKS = "case target_arch::gfx942: return 1024;\ncase target_arch::gfx90a: return 2048;"

TYPES = """\
#pragma once
#include <hip/hip_runtime.h>
#include <rocrand/rocrand.h>

namespace rocrand_impl::host
{
enum class target_arch : unsigned int
{
    invalid = 0,
    gfx908  = 908,
    gfx90a  = 910, // MI200
    gfx942  = 942,
    gfx1100 = 1100,
    unknown = ~0u,
};

constexpr target_arch target_architectures[] = {
    target_arch::gfx90a,
    target_arch::gfx908,
    target_arch::gfx942,
    target_arch::gfx1100,
};

constexpr target_arch with_matrix_cores[] = {target_arch::gfx90a, target_arch::gfx942};

constexpr target_arch compiled_for()
{
#if defined(__gfx908__)
    return target_arch::gfx908;
#elif defined(__gfx90a__)
    return target_arch::gfx90a;
#elif defined(__gfx942__)
    return target_arch::gfx942;
#elif defined(__gfx1100__)
    return target_arch::gfx1100;
#else
    return target_arch::unknown;
#endif
}

inline target_arch by_name(const char* wanted)
{
    const char* target_names[] = {"gfx908",
                                  "gfx90a",
                                  "gfx942",
                                  "gfx1100"};
    const target_arch in_order[]
        = {target_arch::gfx908, target_arch::gfx90a, target_arch::gfx942, target_arch::gfx1100};
    for(unsigned i = 0; i < sizeof in_order / sizeof *in_order; ++i)
        if(__builtin_strcmp(wanted, target_names[i]) == 0)
            return in_order[i];
    return target_arch::unknown;
}

template<rocrand_rng_type, class>
struct generator_config_defaults;

template<rocrand_rng_type, class>
struct generator_config_selector;
}
"""

GENERATOR_SOURCE = """\
#include "config/xorwow_config.hpp"
rocrand_status set_order(rocrand_ordering wanted)
{
    if(wanted != ROCRAND_ORDERING_PSEUDO_DEFAULT && wanted != ROCRAND_ORDERING_PSEUDO_DYNAMIC)
    {
        return failure;
    }
    m_order = wanted;
    return success;
}
"""


def make_header(threads=THREADS, blocks=BLOCKS, generator=XORWOW, default=True):
    """Return a config header whose two switches hold the given cases."""

    def function(name, cases):
        fallback = f"default: return generator_config_defaults<{enum_name(generator)}, T>::{name};"
        lines = cases.split("\n")
        if default:
            lines.append(fallback)
        return (
            f"    __host__ __device__ static constexpr unsigned int get_{name}(target_arch arch)\n"
            "    {\n        switch(arch)\n        {\n"
            + "".join(f"            {line}\n" for line in lines if line)
            + "        }\n    }\n"
        )

    guard = f"SAMPLE_{generator.name.upper()}"
    return (
        f"// A sample. Its values are made up.\n#ifndef {guard}\n#define {guard}\n"
        '#include "config_defaults.hpp"\n\nnamespace rocrand_impl::host\n{\ntemplate<class T>\n'
        f"struct generator_config_selector<{enum_name(generator)}, T>\n{{\n"
        f"{function('threads', threads)}\n{function('blocks', blocks)}}};\n}}\n#endif\n"
    )


def make_tree(root: Path) -> Path:
    """Write a tree that has just enough for its config headers to compile."""
    enums = ", ".join(map(enum_name, GENERATORS.values()))
    defaults = "".join(
        f"template<class T>\nstruct generator_config_defaults<{enum_name(generator)}, T>\n{{\n"
        f"    static constexpr unsigned int threads = {generator.default.threads};\n"
        f"    static constexpr unsigned int blocks = {generator.default.blocks};\n}};\n"
        for generator in GENERATORS.values()
    )
    save(
        root / "library/include/rocrand/rocrand.h",
        f"#pragma once\nenum rocrand_rng_type {{{enums}}};\n",
    )
    save(rng_folder(root) / "config_types.hpp", TYPES)
    save(rng_folder(root) / "xorwow.hpp", GENERATOR_SOURCE)
    save(
        config_folder(root) / "config_defaults.hpp",
        '#pragma once\n#include "../config_types.hpp"\n'
        f"namespace rocrand_impl::host {{\n{defaults}}}",
    )
    for name, generator in GENERATORS.items():
        save(config_folder(root) / f"{name}_config.hpp", make_header(generator=generator))
    return root


def parse(content: str):
    return parse_selector(Text(Path("xorwow_config.hpp"), content), XORWOW)


def merged(content: str, arch="gfx942", threads=128, blocks=256, **keys) -> str:
    """Return a header after merging one result for xorwow. `keys` go into that result."""
    result = make_result("xorwow", arch, threads, blocks, **{"validated": True, **keys})
    return merge(parse(content), [choice_of(result, GENERATORS)]).content


def destination(output: Path, tree=None, **options):
    """Return a tuning run's destination, which by default merges into the tree's headers."""
    options.setdefault("existing", tree and config_folder(tree))
    return Destination(GENERATORS, output / "config", output / PATCH, tree=tree, **options)


def publish_into(output: Path, results, tree=None, **options):
    """Write the headers and the patch for `results`, and return what was written."""
    written = WrittenFiles()
    publish(results, destination(output, tree, **options), None, written)
    return written


def snapshot(folder: Path) -> dict[str, bytes]:
    """Return the content of every file in `folder`, except git's own."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def git(folder: Path, *words):
    process = subprocess.run(["git", *map(str, words)], cwd=folder, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
