"""The candidates of a generator in a built library, and the kernels that it holds and launches."""

import re
from typing import TYPE_CHECKING

from ...build.recipe import Recipe
from ...machine_code.bundles import serves
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator
from ...model.workload import Case
from ...rocrand.contracts import CONTRACTS
from ...rocrand.generators import source_name, template_of
from ..candidates import Candidate, Code, Launches, Target
from ..rocrand.interfaces import Interfaces
from .binary import UNNAMED

if TYPE_CHECKING:
    from .subject import BuiltLibrary

# Of a 64-bit Threefry's words, these cases use only half.
_HALVED = ("uint32-poisson", "half-normal", "half-log_normal", "float-uniform")


def lane_bytes(generator: Generator, case: Case) -> int:
    """What one thread writes side by side. A tree's own types say so, and a test compares them."""
    of_counter = template_of(generator).counter_words * generator.word_bits // 8
    if of_counter and generator.word_bits == 64:
        return of_counter // 2 if case.name in _HALVED else of_counter
    is_paired = case.distribution.endswith("normal") and not generator.quasi
    return max(4, of_counter, case.value_bytes * (2 if is_paired else 1))


class BuiltCandidates(Interfaces):
    def __init__(self, subject: "BuiltLibrary", generator: Generator, target: Target) -> None:
        super().__init__(subject.snapshot, generator, target, subject.settings)
        self._subject, self.has_headers = subject, subject.has_headers

    def library(self) -> Recipe:
        """The built one, and the little of ours that a tree's library has too."""
        generator, runtime = self.generator, self._subject.runtime
        rows = (f"    case {x.code}: return {lane_bytes(generator, x)};" for x in generator.cases)
        lines = [
            'extern "C" unsigned long long tune_lane_bytes(int type, int distribution) {',
            "    switch (4 * type + distribution) {",
            *rows,
            "    }",
            "    return 4;",
            "}",
        ]
        stub = [("stand-in.so", runtime.stub)] if runtime.stub else []
        return Recipe(
            name=f"the layout of {generator.name}",
            snapshot=self.snapshot,
            translation_unit="\n".join([*lines, ""]),
            toolchain=self.target.toolchain,
            product="object",
            needs=(*stub, (UNNAMED, runtime.binary.path)),
        )

    def declaration(self, *, is_fixed: bool) -> list[str]:
        raise TuneError("a built library takes no config")

    def fixed(self, config: Config) -> Candidate:
        return self.stock(config)[0]

    def machine_code(self, config: Config) -> Code:
        subject, name = self._subject, source_name(self.generator)
        # Each generator's source has a code object of its own, whose kernels are named after it.
        mark = re.compile(rf"{name}(?<!scrambled_{name})\w*\.kd".encode())
        if not (objects := subject.bundles.code_objects(self.target.name, mark)):
            raise TuneError(f"{subject.home} holds no code of {name} for {self.target.name}")
        return Code(self.as_machine_code(self.device_api()), objects)

    def launches(self) -> Launches:
        subject, target = self._subject, self.target.name
        said = subject.launches(self.target.device.arch)
        default, dynamic = said.launches[CONTRACTS[self.generator.name].rng_type]
        if not default:
            raise TuneError(f"{subject.home} refuses a call of {self.generator.name} as {target}")
        if not dynamic:
            remark = "it has no dynamic ordering"
        elif dynamic == default:
            remark = "ignored: it launches the default ordering's kernel"
        else:
            remark = "none: it launches the defaults" if dynamic[1:] == default[1:] else "used"
        return Launches(
            target=target,
            has_code=any(serves(held, target) for held in subject.bundles.targets),
            default=str(Config(*default[1:])),
            dynamic=str(Config(*dynamic[1:])) if dynamic else "refused",
            tuned_values=remark,
        )
