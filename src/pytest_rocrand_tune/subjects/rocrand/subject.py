"""rocRAND's own generator templates, from the user's tree."""

import re
from functools import cached_property
from pathlib import Path

from ...build.kernels import read_kernels
from ...build.variant import Variant
from ...model.arch import platform_of
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...model.result import Kernels
from ...options.settings import Settings
from ...platforms.toolchain import Toolchain, find_hip_host_toolchain, find_toolchain
from .generators import GENERATORS, TEMPLATES, source_name
from .headers.destination import Destination
from .headers.incumbent import read_default
from .layout import DEFAULTS, TYPES, config_folder, named_tree
from .tree import Tree

# provider.hpp replaces this function, which is safe only while it has this shape.
_DISPATCH = re.compile(r"auto dynamic_dispatch \( rocrand_ordering \w+ , \w+ & ?& \w+ \)")
# Unrolling mt19937 as its pragmas ask would take the host compiler a minute longer.
_HOST_FLAGS = ("-DTUNE_ROCRAND_ON_HOST", "-mllvm", "-pragma-unroll-threshold=256")


class Rocrand:
    name: Kernels = "rocrand"
    generators = GENERATORS
    has_default_ordering = True

    def __init__(self, root: Path, settings: Settings) -> None:
        self._tree, self._settings, self.home = Tree(root), settings, root
        self.description = f"rocRAND's, from {root}"
        self.options = {"--rocrand-src": root, "--tune-kernels": settings.kernels}
        self.folder: Path | None = root
        self.snapshot = read_kernels(settings.kernels, "rocrand") | self._tree.snapshot
        # Under nvcc, five take about half of their separate time. More would start the GPU later.
        self.threads_per_build = 1 if self._tree.snapshot.mentions("TUNE_THREADS") else 5
        self.destination = Destination.of(self.name, self.generators, settings, root)

    def at(self, home: Path) -> "Rocrand":
        return Rocrand(named_tree(home), self._settings)

    def toolchain(self, arch: str, compiler: str | None) -> Toolchain:
        if arch == "cpu":
            return find_hip_host_toolchain(compiler, _HOST_FLAGS)
        return find_toolchain(arch, compiler)

    def declaration(self, variant: Variant) -> list[str]:
        generator, template = variant.generator, TEMPLATES[variant.generator.name]
        lines = ["#define TUNE_ONE_ORDERING"] if self._can_replace_dispatch else []
        engine = [f"template <class Provider> using Engine = {template.type};"]
        if variant.as_is:
            own = f"{source_name(generator)}_generator"
            lines = ["#define TUNE_AS_IS", "#define TUNE_SHAPER", '#include "rocrand/shaper.hpp"']
            engine = [
                "#if defined(TUNE_ROCRAND_ON_HOST)",
                f"template <class> using Engine = {own}_host<false>;",
                "#else",
                f"template <class> using Engine = {own};",
                "#endif",
                f"using OwnShaper = Shaper<Engine<void>, {template.shapes}>;",
            ]
        lines += ['#include "rocrand/adapter.hpp"', f'#include "rng/{template.header}"']
        if f"rocrand/library/src/{template.extra_source}" in self.snapshot.files:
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
            "using Generator = tune::rocrand::Generator;",
            *(["using Shaper = tune::rocrand::OwnShaper;"] if variant.as_is else []),
        ]

    def own_source(self, generator: Generator) -> str | None:
        name = f"rng/generator_type_{source_name(generator)}.cpp"
        return (
            f'#include "{name}"\n' if f"rocrand/library/src/{name}" in self.snapshot.files else None
        )

    @cached_property
    def _can_replace_dispatch(self) -> bool:
        return bool(_DISPATCH.search(self._tree.code.get(TYPES, "")))

    def default(self, generator: Generator) -> Config:
        defaults = self._tree.text(config_folder(self._tree.root) / DEFAULTS)
        return (defaults and read_default(defaults, generator)) or generator.default

    def timed_part(self, name: str) -> bytes | None:
        """Our patch changes values, architectures and years, and none of them changes a time."""
        if name.endswith("_config.hpp"):
            return None
        content = self.snapshot.files.get(name)
        if content and name.endswith(TYPES):
            return re.sub(rb"(?m)^.*(gfx|Copyright).*\n", b"", content)
        return content

    def check_tunable(self, arch: str) -> None:
        if arch == "cpu":
            raise TuneError(
                f"rocRAND ({self.folder}) can be tuned only on a GPU, and this run has none. Use "
                "--validate-only to check it on the CPU, or `--compile-only --arch gfx942` to "
                "build it for a GPU."
            )
        self.destination.check(arch)

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        if has_changed and platform_of(arch) == "amd":
            return "review report.html, commit the change, and use summary.md for the pull request"
        return "open report.html; there is nothing to commit to rocRAND"
