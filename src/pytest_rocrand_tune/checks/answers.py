"""The build that users run: its known answers, a digest of each case, and extreme words."""

import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..device import library
from ..device.driver import Driver
from ..device.library import Runnable
from ..model.arch import ON_HOST
from ..model.result import Check
from ..model.workload import Case, Request, Workload
from .calls import Sample, Scope, battery_requests, prepare, sample_values, whole_rounds
from .edges import check_edges_alone, check_whole_call
from .expectation import expectation
from .sampling import check_twice, find_shared_streams, rows_for_repeats
from .structure import as_known, exact, has_failed, in_range, merge

# The ends, the middle, the ends of each half, and where rounding to 24 or 53 bits begins and ends.
_ENDS = (0, 1, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFE, 0xFFFF_FFFF)
_BOUNDARIES = (
    *(2, 0xFF, 0x100, 0x7FF, 0x800, 0x7FFF, 0x8000, 0xFFFF, 0x1_0000, 0xFF_FFFF, 0x100_0000),
    *(0x4000_0000, 0x7FFF_7FFF, 0x8000_8000, 0xC000_0000, 0xFFFF_0000, 0xFFFF_FF00),
    *(0xFFFF_FF7F, 0xFFFF_FF80, 0xFFFF_FBFF, 0xFFFF_FC00),
)


@functools.cache
def extreme_rows(lowest: int, highest: int) -> NDArray[np.uint32]:
    every = (*_ENDS, *_BOUNDARIES)
    rows = np.array(list(itertools.product(every, every, _ENDS, _ENDS)))
    return np.asarray(np.clip(rows, lowest, highest), np.uint32)


def check_extremes(driver: Driver, target: Runnable, case: Case) -> Iterator[Check]:
    if not library.can_shape(target.library):
        return
    rows = extreme_rows(*target.generator.word_range)
    deviations = target.generator.deviations
    known, has_table = deviations.past_poisson_table, case.distribution == "poisson"
    for request in battery_requests(case):
        if known and has_table and request.location <= deviations.rounds_poisson_above:
            rounds_to_one = rows.view(np.uint64)[:, 0] / 2.0**64 == 1
            yield _check_rows(driver, target, request, rows[~rounds_to_one])
            at_one = _check_rows(driver, target, request, rows[rounds_to_one])
            yield as_known(at_one, known) if has_failed([at_one]) else at_one
        else:
            yield _check_rows(driver, target, request, rows)


def _check_rows(
    driver: Driver, target: Runnable, request: Request, rows: NDArray[np.uint32]
) -> Check:
    case, expected = request.case, expectation(request)
    words, output = (driver.buffer(name, rows.nbytes) for name in ("first", "second"))
    driver.copy_in(words, rows)
    count = rows.nbytes // case.value_bytes
    library.shape(target.library, request, words, output, count)
    invalid = driver.summarize(output, case, count, expected).invalid
    value = driver.copy_back(output + invalid.first * case.value_bytes, case, 1)[0]
    given = " ".join(f"{x:#x}" for x in rows[invalid.first * len(rows) // count])
    at = f" at lambda {request.location:g}" if case.distribution == "poisson" else ""
    check = in_range(invalid, value, expected, "")
    if invalid.total:
        check["seen"] = f"the words {given} give {value}{at}, one of {invalid.total} invalid values"
    return check | {"name": "extreme_words"}


_SEED = 0x0123_4567_89AB_CDEF
_WORDS = 2**20


class Answers:
    """The known answers, the digests, and the words that sampling never meets."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self.target, self.scope, self._driver = target, scope, driver
        generator = target.generator
        # Then one generator gives all the cases, in a fixed order.
        self._seeds_once = target.platform in ON_HOST and generator.deviations.seeds_slowly
        self._instance = target.create(_SEED)
        self._is_new = True
        self._outputs: dict[Case, tuple[str, list[int]]] = {}
        for case in (generator.native_case, *(generator.cases if self._seeds_once else ())):
            self._output(case)

    def run(self, case: Case) -> list[Check]:
        answers = self._check_answers(case, narrow_too=not self._seeds_once)
        return merge([*answers, *check_extremes(self._driver, self.target, case)])

    def digest(self, case: Case) -> str:
        return self._output(case)[0]

    def close(self) -> None:
        self._instance.close()

    def _output(self, case: Case) -> tuple[str, list[int]]:
        """The digest and the first words of as many bytes as the known answers are for."""
        if case not in self._outputs:
            if not (self._is_new or self._seeds_once):
                fresh = self.target.create(_SEED)
                self._instance.close()
                self._instance = fresh
            self._is_new = False
            words = self.target.generator.native_case
            count = _WORDS * words.value_bytes // case.value_bytes
            sample = prepare(self._driver, battery_requests(case)[0], count)
            self._instance.generate(sample.request, sample.first, count)
            values = self._driver.copy_back(sample.first, words, _WORDS)
            self._outputs[case] = hashlib.sha256(values.tobytes()).hexdigest(), values[:4].tolist()
        return self._outputs[case]

    def _check_answers(self, case: Case, *, narrow_too: bool) -> Iterator[Check]:
        """Every case is made of the generator's own words. Narrower integers have their bytes."""
        generator, may_change = self.target.generator, self.scope.may_change
        if not (answers := generator.known_answers) or {case, generator.native_case} & may_change:
            return
        is_narrow = case.type.startswith("uint") and case.distribution == "uniform"
        for covered in (
            generator.native_case,
            *([case] if is_narrow and narrow_too else []),
        ):
            digest, first = self._output(covered)
            is_wrong = all(digest != answer.sha256 for answer in answers)
            seen = f"they begin {_hexadecimal(first)}"
            if any(first == list(answer.first_values) for answer in answers):
                seen = "the first are right, and later ones are not"
            yield exact(
                "known_answer",
                int(is_wrong),
                f"the {covered.type} values from the seed {_SEED:#x} are not {generator.name}'s: "
                f"{seen}. If that is meant, add --tune-allow-change={generator.name}",
                f"the known values, which begin {_hexadecimal(answers[0].first_values)}",
            )


class AnswersAndSample(Answers):
    """One sample stands in for a battery that would take too long, and shares the seeding."""

    def run(self, case: Case) -> list[Check]:
        checks = [*self._check_sample(case)]
        return merge(checks if has_failed(checks, "written") else [*checks, *super().run(case)])

    def _check_sample(self, case: Case) -> Iterator[Check]:
        driver, instance, request = self._driver, self._instance, battery_requests(case)[0]
        layout = instance.layout(request)
        rows = rows_for_repeats(request, layout.round_bytes, 1)[1]
        is_own = case == self.target.generator.native_case
        least = sample_values(self.target.platform)
        count = whole_rounds(request, layout.round_bytes, rows if is_own else 2, least)
        checks = check_whole_call(driver, instance, Workload(request, count * case.value_bytes))
        yield from checks
        if has_failed(checks):
            return
        output = driver.buffer("timed", 0)
        sample = Sample(request, count, 0, output, output)
        if is_own:
            yield find_shared_streams(driver, sample, layout, layout.round_bytes, 1)
        draw = partial(instance.generate, request, output, count)
        yield from check_twice(driver, self.target, sample, count, draw)
        yield from check_edges_alone(driver, instance, self.target, request)


def _hexadecimal(words: Iterable[int]) -> str:
    return " ".join(f"{word:x}" for word in words)
