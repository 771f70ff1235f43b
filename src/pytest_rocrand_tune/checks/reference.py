"""The build that users run: its known answers, a digest of each case, and extreme words."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import partial

from ..device.driver import Driver
from ..device.library import Instance
from ..model.candidate import Target
from ..model.case import Case
from ..model.result import Check
from ..model.workload import Workload
from .distribution import check_twice
from .extremes import check_extremes
from .lengths import check_whole_call
from .requests import Scope, battery_requests, sample_values
from .sampling import find_shared_streams, rows_for_repeats
from .structure import exact, has_failed, merge
from .twins import Sample, prepare, whole_rounds

_SEED = 0x0123_4567_89AB_CDEF
_WORDS = 2**20


class Reference:
    def __init__(self, driver: Driver, target: Target, scope: Scope) -> None:
        self.target, self.scope, self._driver = target, scope, driver
        generator = target.generator
        # Then one generator gives all the cases, in a fixed order.
        self._seeds_once = target.platform == "cpu" and generator.quirks.seeds_slowly
        self._instance = Instance.create(target.library, target.config, _SEED)
        self._is_new = True
        self._outputs: dict[Case, tuple[str, list[int]]] = {}
        for case in (generator.own_words, *(generator.cases if self._seeds_once else ())):
            self._output(case)

    def run(self, case: Case, *, with_sample: bool) -> tuple[list[Check], str]:
        """The checks and the digest. `with_sample` stands in for a battery that is skipped."""
        checks = [*self._check_sample(case)] if with_sample else []
        if not has_failed(checks, "written"):
            checks += self._check_answers(case, narrow_too=not self._seeds_once)
        checks += check_extremes(self._driver, self.target, case)
        return merge(checks), self._output(case)[0]

    def close(self) -> None:
        self._instance.close()

    def _output(self, case: Case) -> tuple[str, list[int]]:
        """The digest and the first words of as many bytes as the known answers are for."""
        if case not in self._outputs:
            if not (self._is_new or self._seeds_once):
                fresh = Instance.create(self.target.library, self.target.config, _SEED)
                self._instance.close()
                self._instance = fresh
            self._is_new = False
            words = self.target.generator.own_words
            count = _WORDS * words.value_bytes // case.value_bytes
            sample = prepare(self._driver, battery_requests(case)[0], count)
            self._instance.generate(sample.request, sample.first, count)
            values = self._driver.copy_back(sample.first, words, _WORDS)
            self._outputs[case] = hashlib.sha256(values.tobytes()).hexdigest(), values[:4].tolist()
        return self._outputs[case]

    def _check_answers(self, case: Case, *, narrow_too: bool) -> Iterator[Check]:
        """Every case is made of the generator's own words. Narrower integers have their bytes."""
        generator, may_change = self.target.generator, self.scope.may_change
        if not (answers := generator.known_answers) or {case, generator.own_words} & may_change:
            return
        is_narrow = case.type.startswith("uint") and case.distribution == "uniform"
        for judged in (
            generator.own_words,
            *([case] if is_narrow and narrow_too else []),
        ):
            digest, first = self._output(judged)
            is_wrong = all(digest != answer.sha256 for answer in answers)
            seen = f"they begin {_hexadecimal(first)}"
            if any(first == list(answer.first_values) for answer in answers):
                seen = "the first are right, and later ones are not"
            yield exact(
                "known_answer",
                int(is_wrong),
                f"the {judged.type} values from the seed {_SEED:#x} are not {generator.name}'s: "
                f"{seen}. If that is meant, add --tune-allow-change={generator.name}",
                f"the known values, which begin {_hexadecimal(answers[0].first_values)}",
            )

    def _check_sample(self, case: Case) -> Iterator[Check]:
        driver, instance, request = self._driver, self._instance, battery_requests(case)[0]
        layout = instance.layout(request)
        rows = rows_for_repeats(request, layout.round_bytes, 1)[1]
        is_own = case == self.target.generator.own_words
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


def _hexadecimal(words: Iterable[int]) -> str:
    return " ".join(f"{word:x}" for word in words)
