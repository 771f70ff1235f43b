"""The patch check: verifies in a patched copy of rocRAND that a recommended config takes effect."""

from ..model.result import Effect
from ..run.generator_run import CandidateError, GeneratorRun
from ..run.outcome import first_line
from ..run.scheduler import Task
from ..subjects.candidates import Pair, PatchCheck
from .parameter_check import find_ignored_parameter


def check_patch(run: GeneratorRun, patch_check: PatchCheck) -> Task[Effect]:
    """Run the subject's own generator from a patched copy, and return the verdict on the patch."""
    if len(run.cases) < len(run.generator.cases):
        reason = "only some cases were selected, so there is no patch"
        return Effect(verdict="not_tried", reason=reason)
    run.status("checking the patch in a copy of the source")
    candidates = [side for pair in patch_check.pairs for side in (pair.model, pair.patched)]
    builds = run.build(*candidates, urgent=True)
    ignored_parameter = yield from find_ignored_parameter(run, patch_check.parameters)
    yield builds
    if ignored_parameter:
        return Effect(verdict="failed", reason=ignored_parameter + patch_check.remark)

    effect = patch_check.effect
    with run.phase("proof"):  # The name is a key of `seconds` in a stored result.
        for pair in patch_check.pairs:
            if mismatch := _first_mismatch(run, patch_check, pair):
                effect = Effect(verdict="failed", reason=mismatch)
                break
    return effect | {"reason": effect["reason"] + patch_check.remark}


def _first_mismatch(run: GeneratorRun, patch_check: PatchCheck, pair: Pair) -> str | None:
    """Describe the first case in which the patched build does not give the expected output."""
    where = f"under the {pair.patched.ordering} ordering"
    for case, difference in run.same(pair.model, pair.patched, patch_check.cases, "one"):
        if isinstance(difference, CandidateError):
            if difference.status == "compile_error":
                tree = "patched" if difference.culprit == pair.patched else "unmodified"
                return f"the {tree} tree does not build: {first_line(difference)}"
            return f"{where}, {first_line(difference)}"
        differs_from_itself = any(run.same(pair.patched, pair.patched, [case], "one"))
        if differs_from_itself:
            return (
                f"{where}, {case.name} reports success, but its output is unwritten or differs "
                f"from run to run. {patch_check.when_unwritten}"
            )
        return f"{where}, {case.name} does not give {pair.wanted}"
    return None
