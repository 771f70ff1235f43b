"""One generator's result as a reader wants it, whichever optional keys the result has."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ...model import formatting as text
from ...model.config import Config
from ...model.result import CaseTime, Check, ConfigTimes, Entry, Gain, Result, Validation, Values
from ...model.score import score, score_of, worst_case
from ...model.workload import CASES
from ...results.plausible import is_usable
from ...results.times import all_times, mix_of, times_from

_EFFECTS = {
    "seen": "seen",
    "cannot": "cannot take effect",
    "failed": "did not take effect",
    "not_tried": "not checked",
}

_VERDICTS = {"fail": "failed", "known": "known findings", "pass": "passed"}

_RESOURCES = {
    "registers": "registers per thread",
    "spilled_bytes": "spilled bytes per thread",
    "stack_bytes": "stack bytes per thread",
    "shared_bytes": "shared bytes per block",
    "scalar_registers": "scalar registers per wave",
    "spilled_scalar_registers": "spilled scalar registers",
    "occupancy": "occupancy, waves per SIMD",
}


@dataclass(frozen=True)
class CaseRow:
    name: str
    score: float  # at the choice
    baseline_score: float | None
    ratio: float | None


class ResultView:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.generator = result["generator"]
        self.chosen = result["chosen"]
        self.gain = self.gain_over_default = None
        if self.chosen:  # a result with one size may have only the plain keys
            self.gain = result.get("weighted_gain", result.get("gain"))
            over_default = result.get("gain_over_default")
            self.gain_over_default = result.get("weighted_gain_over_default", over_default)
        self.size_gains = {x["bytes"]: x["gain"] for x in result.get("size_gains", [])}
        self.mix = mix_of(result, CASES)
        self.current_config = result.get("incumbent") or (
            self.gain["baseline"] if self.gain else None
        )
        entries = result["configs"]
        self.ranked = sorted(filter(is_timed, entries), key=lambda entry: entry["score"])
        self.rejected = [entry for entry in entries if not is_timed(entry)]

    @property
    def verdict(self) -> str:
        if not self.chosen:
            return "no choice"
        if not self.current_config:
            return "chosen"
        return "kept" if self.chosen == self.current_config else "changed"

    @property
    def effect(self) -> str:
        """Whether the value was seen to take effect."""
        if not self.chosen:
            return text.MISSING
        return _EFFECTS[
            self.result["effect"]["verdict"] if "effect" in self.result else "not_tried"
        ]

    @property
    def has_no_effect(self) -> bool:
        return self.result.get("effect", {}).get("verdict") in ("cannot", "failed")

    @property
    def counts(self) -> bool:
        """Whether its gain belongs in a mean: the value is written, and can take effect."""
        return is_usable(self.result) and not self.has_no_effect

    @property
    def known_findings(self) -> list[str]:
        """The known findings at the choice and in the tree as it is, each once."""
        checked = [x for x in self.result.get("validations", []) if x["config"] == self.chosen]
        checks = [x for validation in checked for x in _checks(validation)]
        checks += _checks(self.result.get("default_ordering"))
        known = (x["seen"] for x in checks if x["verdict"] == "known")
        return list(dict.fromkeys(x.rpartition("known finding: ")[2] for x in known))

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting the choice."""
        baseline = self.gain["baseline"] if self.gain else self.current_config
        as_is = _checks(self.result.get("default_ordering"))
        applies = {
            "wrong under the default ordering": any(x["verdict"] == "fail" for x in as_is),
            "not validated": bool(self.chosen) and not self.result.get("validated"),
            "only some cases": not self.result.get("complete", True),
            f"gain is over {text.config(baseline)}": baseline != self.current_config,
        }
        return [caveat for caveat, holds in applies.items() if holds]

    @property
    def brief(self) -> str:
        if not self.chosen:
            return self.verdict
        parts = [text.config(self.chosen)]
        if self.score:
            parts.append(f"{text.speed(self.score)} GB/s")
        if gain := self.unless_kept(self.gain):
            parts.append(text.gain(gain))
        if self.has_no_effect:
            parts.append(self.effect)
        return ", ".join(parts + self.caveats)

    @property
    def score(self) -> float | None:
        return self.measured(self.chosen)[0]

    def measured(self, values: Values | None) -> tuple[float | None, dict[str, CaseTime]]:
        """A config's score and cases: from the final samples if it has any, else the search's."""
        for finalist in self.result.get("finalists", []):
            if finalist["config"] == values:
                return finalist["score"], finalist["cases"]
        for entry in self.ranked:
            if values and Config.from_dict(entry) == Config.from_dict(values):
                return entry["score"], entry.get("cases", {})
        return None, {}

    def scores_by_size(self, values: Values | None) -> dict[int, float]:
        """The config's score at each size at which it was timed, guards included."""
        found = (x for x in all_times(self.result) if x["config"] == values)
        return next(map(self._scores, found), {})

    @property
    def best_by_size(self) -> dict[int, float]:
        """The best score at each size. At a guard size, only the finalists were timed."""
        best: dict[int, float] = {}
        for stored in all_times(self.result):
            for size, value in self._scores(stored).items():
                best[size] = min(value, best.get(size, value))
        return dict(sorted(best.items()))

    def _scores(self, stored: ConfigTimes) -> dict[int, float]:
        times = {x["bytes"]: times_from(stored, self.mix.at(x["bytes"])) for x in stored["sizes"]}
        return {size: score(x) for size, x in times.items() if any(w.weight for w in x)}

    def unless_kept(self, gain: Gain | None) -> Gain | None:
        """`gain`, unless it compares the choice with itself."""
        return gain if gain and gain["baseline"] != self.chosen else None

    @property
    def interval(self) -> str:
        """The interval of the gain, or that of a config which noise kept from winning."""
        if rival := self.result.get("unproven"):
            return f"{text.interval(rival['gain'])} for {text.config(rival['config'])}"
        return text.interval(self.unless_kept(self.gain))

    @property
    def cases(self) -> list[CaseRow]:
        """A row for each case of the choice, at the largest size."""
        gain = self.unless_kept(self.result.get("gain"))
        before = self.measured(gain["baseline"])[1] if gain else {}
        return [
            CaseRow(
                name,
                score_of({name: time}),
                score_of({name: before[name]}) if name in before else None,
                gain["cases"].get(name) if gain else None,
            )
            for name, time in self.measured(self.chosen)[1].items()
        ]

    @property
    def worst_case(self) -> tuple[str, float] | None:
        """The case that gains least from the change, or loses most, and its ratio."""
        gain = self.unless_kept(self.gain)
        return worst_case(gain["cases"]) if gain and gain["cases"] else None

    @property
    def rejections(self) -> dict[tuple[str, str], list[Entry]]:
        """The rejected configs by status and reason, since one cause often rejects dozens."""
        groups: dict[tuple[str, str], list[Entry]] = {}
        for entry in self.rejected:
            groups.setdefault((status_of(entry), entry.get("reason", "")), []).append(entry)
        return groups

    def roles(self, values: Values) -> str:
        """The parts played by a config, or by a variant, which serves any number of blocks."""
        holders = {
            "choice": self.chosen,
            "incumbent": self.current_config,
            "default": self.result.get("default"),
        }
        return ", ".join(role for role, x in holders.items() if x and values.items() <= x.items())

    @property
    def resource_columns(self) -> dict[str, str]:
        """The headings of the figures that this compiler reports, by key."""
        rows = self.result.get("resources", [])
        return {k: x for k, x in _RESOURCES.items() if any(row.get(k) is not None for row in rows)}


def _checks(validation: Validation | None) -> list[Check]:
    return [x for checks in validation["cases"].values() for x in checks] if validation else []


def is_timed(entry: Entry) -> bool:
    return entry["status"] == "ok" and "score" in entry


def rejection_counts(entries: Iterable[Entry]) -> str:
    counts = Counter(map(status_of, entries))
    return ", ".join(f"{status} ({count})" for status, count in counts.most_common())


def status_of(entry: Entry) -> str:
    return "not timed" if entry["status"] == "ok" else entry["status"].replace("_", " ")


class CheckTable:
    """One config's validation, as a table of checks by cases."""

    def __init__(self, validation: Validation) -> None:
        self.config = validation["config"]
        self.cases = list(validation["cases"])
        self.rows: dict[str, dict[str, list[Check]]] = {}
        self.known_issues: list[tuple[str, Check]] = []
        counts: Counter[str] = Counter()
        for case, checks in validation["cases"].items():
            for check in checks:
                self.rows.setdefault(check["name"], {}).setdefault(case, []).append(check)
                counts[check["verdict"]] += 1
                if check["verdict"] != "pass":
                    self.known_issues.append((case, check))
        self.tally = ", ".join(f"{word}: {counts[x]}" for x, word in _VERDICTS.items() if counts[x])
