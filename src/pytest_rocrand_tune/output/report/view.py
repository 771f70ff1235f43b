"""Presents one generator's result to the reports, whichever optional keys the result has."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from ...model import formatting as text
from ...model.config import Config
from ...model.result import CaseTime, Check, ConfigTimes, Entry, Gain, Result, Validation, Values
from ...model.score import score, score_of_cases, worst_case
from ...model.workload import CASES
from ...results.plausible import is_usable
from ...results.times import all_times, mix_of, times_from

# These three tables give the reports' words for values and keys that a result stores.
_PATCH_CHECKS = {
    "seen": "verified",
    "cannot": "cannot take effect",
    "failed": "did not take effect",
    "not_tried": "not checked",
}
_CHECK_VERDICTS = {"fail": "failed", "known": "known issues", "pass": "passed"}
_RESOURCES = {
    "registers": "registers per thread",
    "spilled_bytes": "spilled bytes per thread",
    "stack_bytes": "stack bytes per thread",
    "shared_bytes": "shared bytes per block",
    "scalar_registers": "scalar registers per wave",
    "spilled_scalar_registers": "spilled scalar registers",
    "occupancy": "occupancy, waves per SIMD",
}


class Decision(StrEnum):
    """How the recommended config relates to the current one."""

    NONE = "no recommendation"
    RECOMMENDED = "recommended"  # The result does not record the current config.
    KEPT = "kept"
    CHANGED = "changed"


@dataclass(frozen=True)
class CaseRow:
    """The speed of one case at the recommended config, and at the config it is compared with."""

    name: str
    score: float
    baseline_score: float | None
    ratio: float | None


class ResultView:
    """One generator's tuning result. `chosen` is its recommended config, if it has one."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.generator = result["generator"]
        self.chosen = result["chosen"]
        self.gain = self.gain_over_default = None
        if self.chosen:  # A result with a single size may lack the weighted keys.
            self.gain = result.get("weighted_gain", result.get("gain"))
            over_default = result.get("gain_over_default")
            self.gain_over_default = result.get("weighted_gain_over_default", over_default)
        self.size_gains = {size["bytes"]: size["gain"] for size in result.get("size_gains", [])}
        self.mix = mix_of(result, CASES)
        baseline = self.gain["baseline"] if self.gain else None
        self.current_config = result.get("incumbent") or baseline
        entries = result["configs"]
        self.ranked = sorted(filter(is_timed, entries), key=lambda entry: entry["score"])
        self.rejected = [entry for entry in entries if not is_timed(entry)]

    @property
    def decision(self) -> Decision:
        if not self.chosen:
            return Decision.NONE
        if not self.current_config:
            return Decision.RECOMMENDED
        return Decision.KEPT if self.chosen == self.current_config else Decision.CHANGED

    @property
    def patch_check(self) -> str:
        """Say whether rocRAND launched the recommended config once it was patched in."""
        if not self.chosen:
            return text.MISSING
        effect = self.result.get("effect")
        verdict = effect["verdict"] if effect else "not_tried"
        if verdict == "not_tried" and self.decision is Decision.KEPT:
            return "not needed"
        return _PATCH_CHECKS[verdict]

    @property
    def has_no_effect(self) -> bool:
        """Return True if rocRAND is known to ignore the recommended config."""
        return self.result.get("effect", {}).get("verdict") in ("cannot", "failed")

    @property
    def is_counted(self) -> bool:
        """Return True if the gain belongs in a mean: the config is written and can take effect."""
        return is_usable(self.result) and not self.has_no_effect

    @property
    def known_issues(self) -> list[str]:
        """Return the known issues seen at the recommended config and in the unmodified tree."""
        checks = []
        for validation in self.result.get("validations", []):
            if validation["config"] == self.chosen:
                checks += _checks_of(validation)
        checks += _checks_of(self.result.get("default_ordering"))
        messages = [check["seen"] for check in checks if check["verdict"] == "known"]
        return list(dict.fromkeys(map(text.known_issue, messages)))

    @property
    def caveats(self) -> list[str]:
        """Return what a reader must know before trusting the recommendation."""
        caveats = []
        stock_checks = _checks_of(self.result.get("default_ordering"))
        if any(check["verdict"] == "fail" for check in stock_checks):
            caveats.append("wrong output under the default ordering")
        if self.has_no_effect and self.decision is Decision.CHANGED:
            caveats.append("this rocRAND would not use it")
        if self.chosen and not self.result.get("validated"):
            caveats.append("not validated")
        if not self.result.get("complete", True):
            caveats.append("only some cases")
        if self.gain and self.gain["baseline"] != self.current_config:
            caveats.append(f"gain is over {text.config(self.gain['baseline'])}")
        if overruled := self.result.get("overruled"):
            gain = overruled["gain"]
            has_gain = gain and gain["baseline"] != overruled["config"]
            measured = f" ({text.gain(gain)})" if has_gain else ""
            caveats.append(f"the run chose {text.config(overruled['config'])}{measured}")
        return caveats

    @property
    def brief(self) -> str:
        """Return the whole result in a few words, for one cell of a table."""
        if not self.chosen:
            return self.decision
        parts = [text.config(self.chosen)]
        if self.score:
            parts.append(f"{text.speed(self.score)} GB/s")
        if gain := self.unless_kept(self.gain):
            parts.append(text.gain(gain))
        if self.has_no_effect:
            parts.append(self.patch_check)
        return ", ".join(parts + self.caveats)

    @property
    def score(self) -> float | None:
        """Return the score of the recommended config."""
        return self.measured(self.chosen)[0]

    def measured(self, config: Values | None) -> tuple[float | None, dict[str, CaseTime]]:
        """Return a config's score and times, from the finals if possible, else from the search."""
        for finalist in self.result.get("finalists", []):
            if finalist["config"] == config:
                return finalist["score"], finalist["cases"]
        for entry in self.ranked:
            if config and Config.from_dict(entry) == Config.from_dict(config):
                return entry["score"], entry.get("cases", {})
        return None, {}

    def scores_by_size(self, config: Values | None) -> dict[int, float]:
        """Return a config's score at each size, including the regression-check sizes."""
        for times in all_times(self.result):
            if times["config"] == config:
                return self._scores(times)
        return {}

    @property
    def best_by_size(self) -> dict[int, float]:
        """Return the best score at each size. Only finalists run at a regression-check size."""
        best: dict[int, float] = {}
        for times in all_times(self.result):
            for size, value in self._scores(times).items():
                best[size] = min(value, best.get(size, value))
        return dict(sorted(best.items()))

    def _scores(self, stored: ConfigTimes) -> dict[int, float]:
        scores = {}
        for size in stored["sizes"]:
            times = times_from(stored, self.mix.at(size["bytes"]))
            if any(workload.weight for workload in times):
                scores[size["bytes"]] = score(times)
        return scores

    def unless_kept(self, gain: Gain | None) -> Gain | None:
        """Return `gain`, or None if it only compares the recommended config with itself."""
        return gain if gain and gain["baseline"] != self.chosen else None

    @property
    def interval_gain(self) -> Gain | None:
        """Return the gain whose interval is shown."""
        rival = self.result.get("unproven")
        return rival["gain"] if rival else self.unless_kept(self.gain)

    @property
    def interval(self) -> str:
        """Return the gain's interval, or that of a config which was too noisy to win."""
        if rival := self.result.get("unproven"):
            return f"{text.interval(rival['gain'])} for {text.config(rival['config'])}"
        return text.interval(self.unless_kept(self.gain))

    @property
    def cases(self) -> list[CaseRow]:
        """Return a row for each case of the recommended config, at the largest size."""
        gain = self.unless_kept(self.result.get("gain"))
        _, times = self.measured(self.chosen)
        baseline_times = self.measured(gain["baseline"])[1] if gain else {}
        return [
            CaseRow(
                name,
                score_of_cases({name: time}),
                score_of_cases({name: baseline_times[name]}) if name in baseline_times else None,
                gain["cases"].get(name) if gain else None,
            )
            for name, time in times.items()
        ]

    @property
    def worst_case(self) -> tuple[str, float] | None:
        """Return the name and the ratio of the case that gains least or loses most."""
        gain = self.unless_kept(self.gain)
        return worst_case(gain["cases"]) if gain and gain["cases"] else None

    @property
    def rejections(self) -> dict[tuple[str, str], list[Entry]]:
        """Group the rejected configs by status and reason, since one cause often rejects dozens."""
        groups: dict[tuple[str, str], list[Entry]] = {}
        for entry in self.rejected:
            groups.setdefault((status_of(entry), entry.get("reason", "")), []).append(entry)
        return groups

    def roles(self, values: Values) -> str:
        """Say whether these values belong to the recommended, current or default config.

        They may be a variant's values, which match a config with any number of blocks.
        """
        configs = {
            "recommended": self.chosen,
            "current": self.current_config,
            "default": self.result.get("default"),
        }
        return ", ".join(
            role for role, config in configs.items() if config and values.items() <= config.items()
        )

    @property
    def resource_columns(self) -> dict[str, str]:
        """Return the heading, by key, of each resource that this compiler reports."""
        rows = self.result.get("resources", [])
        return {
            key: heading
            for key, heading in _RESOURCES.items()
            if any(row.get(key) is not None for row in rows)
        }


def _checks_of(validation: Validation | None) -> list[Check]:
    if not validation:
        return []
    return [check for checks in validation["cases"].values() for check in checks]


def is_timed(entry: Entry) -> bool:
    return entry["status"] == "ok" and "score" in entry


def rejection_counts(entries: Iterable[Entry]) -> str:
    """Count rejected configs by status, as in "crash (2), timeout (1)"."""
    counts = Counter(map(status_of, entries))
    return ", ".join(f"{status} ({count})" for status, count in counts.most_common())


def status_of(rejected: Entry) -> str:
    return "not timed" if rejected["status"] == "ok" else rejected["status"].replace("_", " ")


class CheckTable:
    """One config's validation, as a table with a row for each check and a column for each case."""

    def __init__(self, validation: Validation) -> None:
        self.config = validation["config"]
        self.cases = list(validation["cases"])
        self.rows: dict[str, dict[str, list[Check]]] = {}
        self.not_passed: list[tuple[str, Check]] = []  # failures and known issues, with their case
        counts: Counter[str] = Counter()
        for case, checks in validation["cases"].items():
            for check in checks:
                self.rows.setdefault(check["name"], {}).setdefault(case, []).append(check)
                counts[check["verdict"]] += 1
                if check["verdict"] != "pass":
                    self.not_passed.append((case, check))
        self.tally = ", ".join(
            f"{label}: {counts[verdict]}"
            for verdict, label in _CHECK_VERDICTS.items()
            if counts[verdict]
        )
