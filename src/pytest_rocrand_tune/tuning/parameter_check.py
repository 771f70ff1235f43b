"""The part of the patch check that verifies that rocRAND takes each parameter from its header.

A parameter such as an unroll factor leaves the output unchanged, so equal bytes say nothing about
it. Its effect shows in the machine code.
"""

from collections.abc import Sequence
from concurrent.futures import Future

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from ..build.builder import Build
from ..build.recipe import Recipe
from ..run.generator_run import GeneratorRun
from ..run.outcome import first_line
from ..run.scheduler import Task
from ..subjects.candidates import ParameterCheck


def find_ignored_parameter(run: GeneratorRun, checks: Sequence[ParameterCheck]) -> Task[str | None]:
    """Describe the first parameter whose value in the header would not take effect, if any."""
    header_builds = [_start(run, check.set_in_header) for check in checks]
    for check, builds in zip(checks, header_builds, strict=True):
        yield builds
        if error := builds[0].exception():
            return f"the patched tree does not build: {first_line(error)}"
        if _differ(*builds):
            continue
        # The search may have picked a value by chance, among values that give the same code.
        macro_builds = _start(run, check.set_by_macro)
        yield macro_builds
        if _differ(*macro_builds):
            function = f"get_{check.macro.lower()}"
            return (
                f"the kernels change with the macro {check.macro}, but rocRAND's own are the same "
                f"if {function} returns {check.other_value}. Make them use the value of {function} "
                "for their architecture under the dynamic ordering"
            )
    return None


def _start(run: GeneratorRun, recipes: Sequence[Recipe]) -> list[Future[Build]]:
    return [run.builder.build(recipe, urgent=True) for recipe in recipes]


def _differ(first: Future[Build], second: Future[Build]) -> bool:
    """Return True if a parameter's two values give different code, or if one does not compile."""
    if first.exception() or second.exception():
        return True
    return _instructions(first.result()) != _instructions(second.result())


def _instructions(build: Build) -> list[bytes]:
    """Return the executable sections of a cubin, an AMD code object or a host object.

    Names are left out, because a template argument can change a name without changing any code.
    """
    with build.product.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        return sorted(
            section.data() for section in sections if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR
        )
