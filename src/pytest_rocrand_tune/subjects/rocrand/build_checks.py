"""What --compile-only asks of a rocRAND tree beside its tunable kernels."""

import re
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...model.generator import Generator
from ...platforms.compilers import cuda_major
from ...platforms.toolchain import Toolchain
from ...rocrand.contracts import NOT_C
from ...rocrand.generators import template_of
from ...rocrand.layout import TYPES, enum_name
from ..candidates import BuildCheck, Target
from .interfaces import Interfaces
from .tree import Tree, has_arch_list

_PUBLIC = "rocrand/library/include/"
_RNG = "rocrand/library/src/rng/"
_OF_ONE_GENERATOR = re.compile(r"xorwow|mrg|mtgp|mt19937|philox|lfsr|threefry|sobol")
_FOR_A_DEVICE = (
    *("--offload-arch", "--cuda-", "-emit-llvm", "-mcode-object"),
    *("-DTUNE_ARCH", "-O", "-Xarch_"),
)
_GUARD = re.compile(rb"(?m)^\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")


def build_checks(tree: Tree, interfaces: Interfaces) -> list[BuildCheck]:
    snapshot, generator, target = interfaces.snapshot, interfaces.generator, interfaces.target
    on_host = _only_for_host(target)

    def recipe(name: str, source: str, toolchain: Toolchain = on_host) -> Recipe:
        return Recipe(
            name=name,
            snapshot=snapshot,
            translation_unit=source,
            toolchain=toolchain,
            product="object",
        )

    # A generator's library leaves the other generators out, so the whole file is compiled too.
    whole = recipe("rocrand.cpp", '#include "rocrand.cpp"\n')
    includes = {x: f'#include "{x}"\n' for x in _public_headers(snapshot, generator)}
    alone = [recipe(name, line) for name, line in includes.items()]
    together = recipe("the public headers", "".join(includes.values()))
    adapters = interfaces.adapters()
    twice = replace(together, translation_unit="", product="library", links=(*alone, together))
    checks = [
        *(BuildCheck(x, f"{x.name} does not compile") for x in (interfaces.library(), *adapters)),
        *(BuildCheck(x, f"the public header {x.name} does not compile alone") for x in alone),
        BuildCheck(twice, "two files that include the same public header do not link"),
    ]
    if _has_every_generator(snapshot):
        checks.append(BuildCheck(whole, "rocrand.cpp does not compile"))
    if not target.toolchain.stops_early:
        checks += (BuildCheck(interfaces.linked(x), f"{x.name} does not link") for x in adapters)
    if target.device.platform == "nvidia":  # rocRAND tells only AMD's architectures apart
        return checks

    as_c = replace(on_host, flags=("-x", "c", *(x for x in on_host.flags[2:] if "c++" not in x)))
    header = '#include "rocrand/rocrand.h"\n'
    with_half = recipe("rocrand.h as C", f"typedef unsigned short __half;\n{header}", as_c)
    failure = "rocrand.h does not compile as C"
    checks.append(
        BuildCheck(replace(with_half, translation_unit=header), failure, (NOT_C, with_half))
    )
    if not generator.quasi:
        source = _architectures_source(tree, snapshot, generator)
        probe = replace(recipe(f"the configs of {generator.name}", source), product="library")
        failure = "the host and the device do not take the same config"
        checks.append(BuildCheck(probe, failure, reports=True))
    return checks


def unoptimised_on_host(target: Target) -> Toolchain:
    """For code that nothing runs. nvcc's -O is for the host alone."""
    flags = (*target.toolchain.flags, "-DTUNE_NOT_RUN")
    if target.device.platform == "amd":
        flags += ("-Xarch_host", "-O0")
    else:
        flags = (*(flag for flag in flags if not flag.startswith("-O")), "-O0")
    return replace(target.toolchain, flags=flags)


def _only_for_host(target: Target) -> Toolchain:
    """Its builds serve every AMD target. The device API's build is the headers' pass for a GPU."""
    if target.device.platform == "nvidia":
        # nvcc has no pass for the host alone, but from 13 on it can stop the GPU's early.
        early = ("-fdevice-syntax-only",) if cuda_major(target.toolchain.version) >= 13 else ()
        return replace(target.toolchain, flags=(*target.toolchain.flags, *early), report_flags=())
    flags = [flag for flag in target.toolchain.flags if not flag.startswith(_FOR_A_DEVICE)]
    flags += ["--cuda-host-only", "-nogpulib", "-Qunused-arguments"]
    return replace(
        target.toolchain,
        flags=tuple(flags),
        link_flags=("-shared", "-no-hip-rt"),
        stops_early="",
        report_flags=(),
    )


def _public_headers(snapshot: Snapshot, generator: Generator) -> list[str]:
    """Those that belong to the generator's family, and those that belong to none."""
    family = _OF_ONE_GENERATOR.findall(generator.name)
    names = (x.removeprefix(_PUBLIC) for x in sorted(snapshot.files) if x.startswith(_PUBLIC))
    headers = (name for name in names if name.endswith((".h", ".hpp")))
    return [x for x in headers if _OF_ONE_GENERATOR.findall(x) in ([], family)]


def _has_every_generator(snapshot: Snapshot) -> bool:
    """A tree from which one is cut out still serves for the others."""
    listing = snapshot.files.get(f"{_RNG}generator_types.hpp", b"").decode(errors="replace")
    return all(_RNG + x in snapshot.files for x in re.findall(r'#include "(.+)"', listing))


def _architectures_source(tree: Tree, snapshot: Snapshot, generator: Generator) -> str:
    """It includes the config headers once for each architecture, as that one's compiler would."""
    own = snapshot.files.get(f"{_RNG}{template_of(generator).header}", b"").decode(errors="replace")
    configs = dict.fromkeys(
        ["config/config_defaults.hpp", *re.findall(r'"(config/\w+\.hpp)"', own)]
    )
    headers = [TYPES, *configs]
    regression_sizes = [
        x.decode()
        for name in headers
        for x in _GUARD.findall(snapshot.files.get(_RNG + name, b""))[:1]
    ]
    includes = [f'#include "rng/{name}"' for name in headers]
    code = tree.code.get(TYPES, "")
    enumerated = set(re.findall(r"\b(gfx\w+) = ", code))
    lines = ["#define TUNE_HAS_ARCH_LIST"] if has_arch_list(tree) else []
    lines += ['#include "rocrand/architectures.hpp"', *includes]
    names = sorted(set(re.findall(r"gfx\d[0-9a-f]{2,3}(?![0-9a-z])", code)))
    for name in names:
        entry = name if name in enumerated else "invalid"
        lines += [f"#undef {guard}" for guard in regression_sizes]
        lines += [
            f"#define __{name}__ 1",
            f"namespace as_{name} {{",
            "namespace rocrand_impl { using namespace ::rocrand_impl; }",
            *includes,
            f"TUNE_COMPARE_SIDES({name}, {entry}, {enum_name(generator)})",
            "}",
            f"#undef __{name}__",
        ]
    calls = (f"    as_{name}::rocrand_impl::host::compare_sides();" for name in names)
    return "\n".join([*lines, "TUNE_EXPORT void tune_report() {", *calls, "}", ""])
