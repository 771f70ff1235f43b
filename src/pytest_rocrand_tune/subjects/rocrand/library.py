"""Recipes that compile a rocRAND tree's own source files as they are, one object each."""

from dataclasses import dataclass, replace

from ...build.recipe import Recipe, Snapshot
from ...model.generator import Generator
from ...platforms.toolchain import Toolchain, find_assembler, without_device_code
from ...rocrand.generators import template_of
from .sources import C_API_SOURCE, instantiates_generator
from .tree import Tree

# kernels/rocrand/runtime_memory.hpp and launch_check.hpp define the replacements for these.
_HIP_MEMORY = ("hipMalloc", "hipFree", "hipHostMalloc", "hipHostFree")
_CUDA_MEMORY = ("cudaMalloc", "cudaFree", "cudaHostAlloc", "cudaMallocHost", "cudaFreeHost")


def memory_functions(toolchain: Toolchain) -> tuple[str, ...]:
    """Return the runtime's functions that a library wraps in order to record its memory."""
    return _CUDA_MEMORY if toolchain.language == "cu" else _HIP_MEMORY


def launch_function(toolchain: Toolchain) -> str:
    """Return the runtime's function that receives the dimensions of each launch."""
    return f"__{'cuda' if toolchain.language == 'cu' else 'hip'}PushCallConfiguration"


@dataclass(frozen=True)
class LibraryObjects:
    """The objects of rocRAND's library that one generator needs."""

    tree: Tree
    snapshot: Snapshot
    generator: Generator
    toolchain: Toolchain

    def shared(self) -> list[Recipe]:
        """Return the objects that every generator's library has, such as that of rocrand.cpp."""
        return [self._object(name, is_shared=True) for name in self.tree.shared_sources()]

    def own(self) -> list[Recipe]:
        """Return the objects that belong to this generator."""
        return [self._object(name) for name in self.tree.sources_of(self.generator)]

    def support(self) -> tuple[Recipe, ...]:
        """Return the objects that the generator's templates may refer to, such as tables."""
        return tuple(
            recipe
            for recipe in (*self.own(), *self.shared())
            if recipe.name != C_API_SOURCE and not instantiates_generator(recipe.name)
        )

    def with_kernels(self) -> list[Recipe]:
        """Return the objects that may hold this generator's kernels."""
        left_out = (C_API_SOURCE, template_of(self.generator).extra_source)
        shared = (recipe for recipe in self.shared() if not instantiates_generator(recipe.name))
        return [
            recipe
            for recipe in (*self.own(), *shared)
            if recipe.name not in left_out and not recipe.name.endswith(".S")
        ]

    def _object(self, name: str, *, is_shared: bool = False) -> Recipe:
        recipe = Recipe(
            name=name,
            snapshot=self.snapshot,
            translation_unit=f'#include "{name}"\n',
            toolchain=self.toolchain,
            product="object",
            is_shared=is_shared,
        )
        if name.endswith(".S"):
            return replace(recipe, toolchain=find_assembler(), embedded=self.tree.embedded_by(name))
        if name == C_API_SOURCE and self.toolchain.language == "cu":
            # nvcc ignores `extern template` for device code, and would spend minutes on a second
            # copy of every generator's kernels, which nothing launches.
            return replace(recipe, toolchain=without_device_code(self.toolchain))
        return recipe
