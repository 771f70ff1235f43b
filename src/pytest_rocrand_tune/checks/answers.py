"""Checks of the build that users run: its known answers, and its output for extreme words."""

import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..device import library
from ..device.driver import Driver
from ..device.library import Runnable
from ..model.arch import ON_HOST
from ..model.evidence import InvalidAtWords
from ..model.result import Check
from ..model.workload import Case, Request, Workload
from .calls import (
    POISSON,
    Sample,
    Scope,
    at_lambda,
    battery_requests,
    prepare,
    sample_values,
    whole_rounds,
)
from .edges import check_edges_alone, check_whole_call
from .expectation import expectation
from .sampling import check_twice, find_shared_streams, rounds_for_repeats
from .structure import in_range
from .verdicts import conclude, exact, has_failed, with_evidence

# The words at both ends and in the middle of the 32-bit range.
_END_WORDS = (0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFE, 0xFFFF_FFFF)
# The ends of each 16-bit half, and the words where rounding to 24 or 53 bits begins and ends.
_BOUNDARY_WORDS = (
    *(2, 0xFF, 0x100, 0x7FF, 0x800, 0x7FFF, 0x8000, 0xFFFF, 0x1_0000, 0xFF_FFFF, 0x100_0000),
    *(0x4000_0000, 0x7FFF_7FFF, 0x8000_8000, 0xC000_0000, 0xFFFF_0000, 0xFFFF_FF00),
    *(0xFFFF_FF7F, 0xFFFF_FF80, 0xFFFF_FBFF, 0xFFFF_FC00),
)

# The call for which rocrand/known_answers.csv holds the output.
_ANSWER_SEED = 0x0123_4567_89AB_CDEF
_ANSWER_WORDS = 2**20


@functools.cache
def extreme_rows(lowest: int, highest: int) -> NDArray[np.uint32]:
    """Return rows of four extreme words each, clipped to the range that the engine produces."""
    all_words = (*_END_WORDS, *_BOUNDARY_WORDS)
    rows = np.array(list(itertools.product(all_words, all_words, _END_WORDS, _END_WORDS)))
    return np.asarray(np.clip(rows, lowest, highest), np.uint32)


def check_extremes(driver: Driver, target: Runnable, case: Case) -> Iterator[Check]:
    """Put words that sampling would never meet through a distribution, and check their range."""
    if not library.can_shape(target.library):
        return
    generator = target.generator
    rows = extreme_rows(*generator.word_range)
    for request in battery_requests(case):
        is_rounded_normal = request.location > generator.deviations.rounds_poisson_above
        if case != POISSON or is_rounded_normal or generator.word_bits != 64:
            yield _check_rows(driver, target, request, rows)
            continue
        # A table lookup converts a word to a double, which rounds the highest 64-bit words to 1.
        # Those words are checked separately, so that their failure cannot hide any other.
        rounds_to_one = rows.view(np.uint64)[:, 0] / 2.0**64 == 1
        for is_one in (False, True):
            check = _check_rows(driver, target, request, rows[rounds_to_one == is_one])
            yield with_evidence(check, InvalidAtWords(do_all_round_to_one=is_one))


def _check_rows(
    driver: Driver, target: Runnable, request: Request, rows: NDArray[np.uint32]
) -> Check:
    """Check that the distribution turns each row of words into valid values."""
    case = request.case
    expected = expectation(request)
    words = driver.buffer("first", rows.nbytes)
    output = driver.buffer("second", rows.nbytes)
    driver.copy_in(words, rows)
    count = rows.nbytes // case.value_bytes
    library.shape(target.library, request, words, output, count)

    invalid = driver.summarize(output, case, count, expected).invalid
    value = driver.copy_back(output + invalid.first * case.value_bytes, case, 1)[0]
    check = in_range(invalid, value, expected, "")
    check["name"] = "extreme_words"
    if invalid.total:
        row = " ".join(f"{word:#x}" for word in rows[invalid.first * len(rows) // count])
        check["seen"] = (
            f"the words {row} give {value}{at_lambda(request)}, "
            f"one of {invalid.total} invalid values"
        )
    return check


class _Output(NamedTuple):
    """A summary of one case's output, in the form of a known answer."""

    sha256: str
    first_words: list[int]


class Answers:
    """The suite that checks the known answers and extreme words, and takes each case's digest."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self.target, self.scope, self._driver = target, scope, driver
        generator = target.generator
        # Where seeding is slow, one generator produces all the cases. It does so here and in a
        # fixed order, so that the digests do not depend on which cases are selected.
        self._seeds_once = target.platform in ON_HOST and generator.deviations.seeds_slowly
        self._instance = target.create(_ANSWER_SEED)
        self._outputs: dict[Case, _Output] = {}
        self._output(generator.native_case)
        if self._seeds_once:
            for case in generator.cases:
                self._output(case)

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        checks = [
            *self._check_answers(case, include_narrow=not self._seeds_once),
            *check_extremes(self._driver, self.target, case),
        ]
        return conclude(checks, self.target, case)

    def digest(self, case: Case) -> str:
        """Return the SHA-256 of a case's output."""
        return self._output(case).sha256

    def close(self) -> None:
        """Destroy the suite's generator."""
        self._instance.close()

    def _output(self, case: Case) -> _Output:
        """Generate as many bytes of this case as a known answer covers, once, and hash them."""
        if case in self._outputs:
            return self._outputs[case]
        if self._outputs and not self._seeds_once:
            unused = self.target.create(_ANSWER_SEED)
            self._instance.close()
            self._instance = unused
        native_case = self.target.generator.native_case
        count = _ANSWER_WORDS * native_case.value_bytes // case.value_bytes
        sample = prepare(self._driver, battery_requests(case)[0], count)
        self._instance.generate(sample.request, sample.first, count)
        words = self._driver.copy_back(sample.first, native_case, _ANSWER_WORDS)
        output = _Output(hashlib.sha256(words.tobytes()).hexdigest(), words[:4].tolist())
        self._outputs[case] = output
        return output

    def _check_answers(self, case: Case, *, include_narrow: bool) -> Iterator[Check]:
        """Check the native words, from which every case is made.

        Narrower integers consist of the same bytes, so they can be checked against the same answer.
        """
        generator = self.target.generator
        if not generator.known_answers or {case, generator.native_case} & self.scope.may_change:
            return
        yield self._check_answer(generator.native_case)
        if include_narrow and case.type.startswith("uint") and case.distribution == "uniform":
            yield self._check_answer(case)

    def _check_answer(self, case: Case) -> Check:
        name, answers = self.target.generator.name, self.target.generator.known_answers
        output = self._output(case)
        is_wrong = all(output.sha256 != answer.sha256 for answer in answers)
        if any(output.first_words == list(answer.first_values) for answer in answers):
            detail = "the first values are right, but later ones differ"
        else:
            detail = f"they begin with {_hexadecimal(output.first_words)}"
        return exact(
            "known_answer",
            int(is_wrong),
            f"the {case.type} values from the seed {_ANSWER_SEED:#x} are not {name}'s: {detail}. "
            f"If the change is intended, add --tune-allow-change={name}",
            f"the known values, which begin with {_hexadecimal(answers[0].first_values)}",
        )


class AnswersAndSample(Answers):
    """The known answers plus one sample from the same generator, where the battery is too slow."""

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        checks = list(self._check_sample(case))
        if not has_failed(checks, "written"):
            checks += super().run(case)
        return conclude(checks, self.target, case)

    def _check_sample(self, case: Case) -> Iterator[Check]:
        """Check one large call and the short calls, without a second generator to compare with."""
        driver, instance = self._driver, self._instance
        request = battery_requests(case)[0]
        layout = instance.layout(request)
        is_native = case == self.target.generator.native_case
        rounds = rounds_for_repeats(request, layout.round_bytes, starts=1) if is_native else 2
        min_values = sample_values(self.target.platform)
        count = whole_rounds(request, layout.round_bytes, rounds, min_values)
        checks = check_whole_call(driver, instance, Workload(request, count * case.value_bytes))
        yield from checks
        if has_failed(checks):
            return

        output = driver.buffer("timed", 0)  # `check_whole_call` has left the values there.
        sample = Sample(request, count, 0, output, output)
        if is_native:
            yield find_shared_streams(driver, sample, layout, layout.round_bytes, starts=1)
        draw_again = functools.partial(instance.generate, request, output, count)
        yield from check_twice(driver, self.target, sample, count, draw_again)
        yield from check_edges_alone(driver, instance, self.target, request)


def _hexadecimal(words: Iterable[int]) -> str:
    return " ".join(f"{word:x}" for word in words)
