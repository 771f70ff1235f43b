"""The builds that --compile-only tries on a rocRAND tree, besides its tunable kernels."""

import re
from dataclasses import replace

from ...build.recipe import Recipe, Snapshot
from ...model.generator import Generator
from ...platforms.toolchain import Toolchain, without_device_code
from ...rocrand.generators import template_of
from ...rocrand.known_issues import NOT_C
from ...rocrand.layout import TYPES, enum_name
from ..candidates import BuildCheck, Candidates, Target
from .interfaces import Interfaces, host_toolchain
from .sources import FAMILY
from .tree import SOURCE_FOLDER, Tree, has_arch_list

CONFIG_DISPATCH = "the configs that the host and the device select"

_PUBLIC_FOLDER = "rocrand/library/include/"
_RNG_FOLDER = f"{SOURCE_FOLDER}/rng/"
_DEVICE_FLAGS = (
    *("--offload-arch", "--cuda-", "-emit-llvm", "-mcode-object"),
    *("-DTUNE_ARCH", "-O", "-Xarch_"),
)
_INCLUDE_GUARD = re.compile(rb"(?m)^\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_PRAGMA_ONCE = re.compile(rb"(?m)^\s*#\s*pragma\s+once\b")


def build_checks(interfaces: Interfaces) -> list[BuildCheck]:
    """Return the checks that the interfaces compile and link, and that the headers build."""
    adapters = list(interfaces.interface_objects().values())
    checks = [BuildCheck(recipe, f"{recipe.name} does not compile") for recipe in adapters]
    checks += _public_header_checks(interfaces)
    if not interfaces.target.toolchain.stops_early:
        for adapter in adapters:
            checks.append(BuildCheck(interfaces.linked(adapter), f"{adapter.name} does not link"))
    return checks


def unoptimised_on_host(target: Target) -> Toolchain:
    """Return the target's toolchain without host optimisation, for code that is never run."""
    flags = target.toolchain.flags
    if target.device.platform == "amd":
        flags += ("-Xarch_host", "-O0")
    else:  # nvcc's -O applies only to the host.
        flags = (*(flag for flag in flags if not flag.startswith("-O")), "-O0")
    return replace(target.toolchain, flags=flags)


def dispatch_probe(tree: Tree, candidates: Candidates, compiler: str | None) -> Recipe:
    """Return a library that prints each architecture whose host and device configs differ."""
    return Recipe(
        name=f"the configs of {candidates.generator.name}",
        snapshot=candidates.snapshot,
        translation_unit=_dispatch_source(tree, candidates.snapshot, candidates.generator),
        toolchain=host_toolchain(compiler),
    )


def _public_header_checks(interfaces: Interfaces) -> list[BuildCheck]:
    toolchain = _host_pass_only(interfaces.target)

    def recipe(name: str, source: str) -> Recipe:
        return Recipe(
            name=name,
            snapshot=interfaces.snapshot,
            translation_unit=source,
            toolchain=toolchain,
            product="object",
        )

    headers = _public_headers(interfaces.snapshot, interfaces.generator)
    alone = [recipe(header, f'#include "{header}"\n') for header in headers]
    together = recipe("the public headers", "".join(one.translation_unit for one in alone))
    twice = replace(together, product="library", links=tuple(alone))
    checks = [
        BuildCheck(one, f"the public header {one.name} does not compile alone") for one in alone
    ]
    checks.append(BuildCheck(twice, "two files that include the same public header do not link"))
    if toolchain.language == "hip":
        c_flags = ("-x", "c", *(flag for flag in toolchain.flags[2:] if "c++" not in flag))
        include = '#include "rocrand/rocrand.h"\n'
        as_c = replace(
            recipe("rocrand.h as C", include), toolchain=replace(toolchain, flags=c_flags)
        )
        with_half = replace(as_c, translation_unit=f"typedef unsigned short __half;\n{include}")
        checks.append(BuildCheck(as_c, "rocrand.h does not compile as C", (NOT_C, with_half)))
    return checks


def _host_pass_only(target: Target) -> Toolchain:
    """Return a toolchain whose builds serve every target of the platform.

    The public headers still get a device pass, when the device API's adapter is built.
    """
    if target.device.platform == "nvidia":
        return without_device_code(target.toolchain)
    flags = [flag for flag in target.toolchain.flags if not flag.startswith(_DEVICE_FLAGS)]
    flags += ["--cuda-host-only", "-nogpulib", "-Qunused-arguments"]
    return replace(
        target.toolchain,
        flags=tuple(flags),
        link_flags=("-shared", "-no-hip-rt", "-Wl,--no-demangle"),
        stops_early="",
        report_flags=(),
    )


def _public_headers(snapshot: Snapshot, generator: Generator) -> list[str]:
    """Return the public headers that belong to the generator's family or to no family."""
    family = FAMILY.findall(generator.name)
    return [
        name.removeprefix(_PUBLIC_FOLDER)
        for name in sorted(snapshot.files)
        if name.startswith(_PUBLIC_FOLDER)
        and name.endswith((".h", ".hpp"))
        and FAMILY.findall(name) in ([], family)
    ]


def _dispatch_source(tree: Tree, snapshot: Snapshot, generator: Generator) -> str:
    """Include the config headers once for each architecture, as its device pass would see them."""
    own_header = snapshot.files.get(f"{_RNG_FOLDER}{template_of(generator).header}", b"")
    included = re.findall(r'"(config/\w+\.hpp)"', own_header.decode(errors="replace"))
    headers = list(dict.fromkeys([TYPES, "config/config_defaults.hpp", *included]))
    includes = [f'#include "rng/{name}"' for name in headers]
    undefine_guards = []
    for name in headers:
        content = snapshot.files.get(_RNG_FOLDER + name, b"")
        if _PRAGMA_ONCE.search(content):
            return f'#error "{name} has #pragma once, so it cannot be read once for each GPU"\n'
        if guard := _INCLUDE_GUARD.search(content):
            undefine_guards.append(f"#undef {guard[1].decode()}")

    code = tree.code.get(TYPES, "")
    enumerated = set(re.findall(r"\b(gfx\w+) = ", code))
    architectures = sorted(set(re.findall(r"gfx\d[0-9a-f]{2,3}(?![0-9a-z])", code)))
    lines = ["#define TUNE_HAS_ARCH_LIST"] if has_arch_list(tree) else []
    lines += ['#include "rocrand/architectures.hpp"', *includes]
    for arch in architectures:
        enumerator = arch if arch in enumerated else "invalid"
        lines += [
            *undefine_guards,
            f"#define __{arch}__ 1",
            f"namespace as_{arch} {{",
            "namespace rocrand_impl { using namespace ::rocrand_impl; }",
            *includes,
            f"TUNE_COMPARE_SIDES({arch}, {enumerator}, {enum_name(generator)})",
            "}",
            f"#undef __{arch}__",
        ]
    calls = (f"    as_{arch}::rocrand_impl::host::compare_sides();" for arch in architectures)
    return "\n".join([*lines, "TUNE_EXPORT void tune_report() {", *calls, "}", ""])
