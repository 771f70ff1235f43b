"""Groups results by kernels, architecture and device. Only one group's gains may be averaged."""

import shlex
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from ...model import formatting as text
from ...model.result import Gain, Kernels, Reading, Result
from ...subjects.registry import CONDITIONS, TITLES, restrictions
from .headroom import Headroom
from .view import Decision, ResultView, rejection_counts

# A remark is a line of text after the generators that it concerns, or after "" if that is all.
Remark = tuple[str, str]


@dataclass(frozen=True)
class Run:
    """The results for one architecture, one kind of kernels and one device."""

    arch: str
    kernels: Kernels
    device: str
    views: list[ResultView]

    @property
    def title(self) -> str:
        device = f" ({self.device})" if self.device else ""
        return f"{TITLES[self.kernels]} on {self.arch}{device}"

    @property
    def restrictions(self) -> Iterator[str]:
        """Yield the reasons why these configs cannot go into a rocRAND tree."""
        return restrictions(self.kernels, self.arch)

    @property
    def headline(self) -> str:
        """Return the overall result. It claims no gain for a config that cannot take effect."""
        counted = [view for view in self.views if view.is_counted]
        sentences = [_mean_gain("the current config", [view.gain for view in counted])]
        if self.shows_default:
            gains = [view.gain_over_default for view in counted]
            sentences.append(_mean_gain("the default config", gains))
        standings = Counter(map(_standing, self.views)).most_common()
        tally = ", ".join(f"{count} {standing}" for standing, count in standings)
        sentences.append(f"Generators: {tally}.")
        uncounted = [view.generator for view in self.views if view.chosen and not view.is_counted]
        if uncounted:
            sentences.append(f"No gain is counted for {', '.join(uncounted)}.")
        return " ".join(filter(None, sentences))

    @property
    def essentials(self) -> dict[str, str]:
        """Return the facts that a reviewer needs beside the headline, by label."""
        lines = {
            "Commit": self._commits,
            "Patch check": self._patch_check_tally if self.kernels in CONDITIONS else "",
            "Known issues": self._known_issue_tally,
        }
        return {label: line for label, line in lines.items() if line}

    @property
    def condition(self) -> str:
        """Return the sentence that says when the library uses a tuned config, if there is one."""
        return CONDITIONS.get(self.kernels, "")

    @property
    def _commits(self) -> str:
        if not any("commit" in view.result for view in self.views):
            return "not recorded" if self.kernels in CONDITIONS else ""
        commits = self._remarks(lambda view: [view.result.get("commit", "not recorded")])
        if len(commits) == 1:
            return commits[0][1]
        return "; ".join(f"{commit} ({generators})" for generators, commit in commits)

    @property
    def _patch_check_tally(self) -> str:
        counts = Counter(view.patch_check for view in self.views if view.chosen)
        return ", ".join(
            f"{answer} for {text.count(count, 'generator')}"
            for answer, count in counts.most_common()
        )

    @property
    def _known_issue_tally(self) -> str:
        issues = {issue for view in self.views for issue in view.known_issues}
        if not issues:
            return "none" if any(view.result.get("validations") for view in self.views) else ""
        generators = ", ".join(view.generator for view in self.views if view.known_issues)
        return f"{len(issues)}, in {generators} (rocRAND's own bugs, listed in summary.md)"

    @property
    def shows_patch_check(self) -> bool:
        return any("effect" in view.result for view in self.views)

    def patch_checks(self, *verdicts: str) -> list[Remark]:
        """Return what each patch check saw, or why it did not run, for these verdicts or all."""

        def lines_of(view: ResultView) -> Iterator[str]:
            effect = view.result.get("effect")
            if view.chosen and effect and (not verdicts or effect["verdict"] in verdicts):
                yield f"{view.patch_check}: {effect['reason']}"

        return self._remarks(lines_of)

    @property
    def overruled(self) -> list[Remark]:
        """Return the reasons why other configs are written than the runs recommended."""

        def lines_of(view: ResultView) -> list[str]:
            overruled = view.result.get("overruled")
            if not (overruled and view.chosen):
                return []
            return [view.result.get("decision", ""), *overruled["explanation"]]

        return self._remarks(lines_of)

    @property
    def remarks(self) -> dict[str, list[Remark]]:
        """Return the lists that follow the tables in both reports, by heading."""
        sections = {
            "Why a run's own choice is not written": self.overruled,
            "Warnings": self._remarks(_warnings),
            "Patch check": self.patch_checks(),
            "Known issues": self._remarks(lambda view: view.known_issues),
        }
        return {heading: remarks for heading, remarks in sections.items() if remarks}

    def _remarks(self, lines_of: Callable[[ResultView], Iterable[str]]) -> list[Remark]:
        """Collect lines from every generator, and return each distinct line once."""
        generators_by_line: dict[str, list[str]] = {}
        for view in self.views:
            for line in dict.fromkeys(lines_of(view)):
                generators_by_line.setdefault(line, []).append(view.generator)
        return [
            ("" if 1 < len(generators) == len(self.views) else ", ".join(generators), line)
            for line, generators in generators_by_line.items()
        ]

    @property
    def shows_default(self) -> bool:
        """Return True if some gain over the default config is not the gain over the current one."""
        return any(
            view.gain_over_default
            and (not view.gain or view.gain["baseline"] != view.gain_over_default["baseline"])
            for view in self.views
        )

    @property
    def sizes(self) -> dict[int, str]:
        """Return the sizes that have gains, each with its role in the score."""
        roles = {}
        for view in self.views:
            for size in view.size_gains:
                weight = view.mix.sizes.get(size)
                roles[size] = "regression check" if weight is None else f"weight {weight:g}"
        return dict(sorted(roles.items()))

    def mean_gain_at(self, size: int) -> float | None:
        """Return the geometric mean of the counted generators' gains at one size."""
        ratios = [
            view.size_gains[size]["ratio"]
            for view in self.views
            if view.is_counted and size in view.size_gains
        ]
        return statistics.geometric_mean(ratios) if ratios else None

    @property
    def confidence(self) -> str:
        """Return the lowest confidence of the intervals, such as "99%", or "" if there are none."""
        gains = [
            gain
            for view in self.views
            for gain in (view.interval_gain or view.gain, view.gain_over_default)
        ]
        levels = [gain["confidence"] for gain in gains if gain and gain["confidence"]]
        return _percent(min(levels)) if levels else ""

    def interval(self, view: ResultView) -> str:
        """Return a generator's interval, with its confidence if that is above the heading's."""
        gain = view.interval_gain
        if gain and gain["confidence"] and _percent(gain["confidence"]) != self.confidence:
            return f"{view.interval} ({_percent(gain['confidence'])})"
        return view.interval

    @property
    def headroom(self) -> Headroom:
        return Headroom(self.views)

    @property
    def readings(self) -> list[Reading]:
        """Return the sensor readings of all the searches, in the order of time."""
        entries = [entry for view in self.views for entry in view.result["configs"]]
        readings = [entry["sensors"] for entry in entries if "sensors" in entry]
        return sorted(readings, key=lambda reading: reading["time"])

    @property
    def invocation(self) -> dict[str, str]:
        """Return the compiler's command and the settings.

        They name local folders, so they stay out of summary.md, which goes into pull requests.
        """
        results = [view.result for view in self.views]
        compilers = [result["compiler"] for result in results if "compiler" in result]
        commands = [shlex.join([compiler["path"], *compiler["flags"]]) for compiler in compilers]
        lines = {
            "Compiler command": text.distinct(commands),
            "Settings": text.distinct(map(_settings, results)),
        }
        return {label: line for label, line in lines.items() if line}

    @property
    def facts(self) -> dict[str, str]:
        """Return the facts about the hardware and the method, by label."""
        results = [view.result for view in self.views]
        compilers = [result["compiler"] for result in results if "compiler" in result]
        rejected = [entry for view in self.views for entry in view.rejected]
        seconds = sum(sum(result.get("seconds", {}).values()) for result in results)
        duration = str(timedelta(seconds=round(seconds))) if seconds else ""
        facts = {
            "Device": text.distinct(map(_device, results)),
            "Compiler": text.distinct(compiler["version"] for compiler in compilers),
            "Hashes of the generators' sources": text.distinct(
                result.get("source_hash", "")[:12] for result in results
            ),
            "Validation": _validation(self.views),
            "Rejected configs": rejection_counts(rejected),
            "Seed": text.distinct(result.get("seed") for result in results),
            "Sensors": _sensors(self.readings),
            "Date": text.span(result["date"][:10] for result in results if "date" in result),
            "Time spent measuring, without builds": duration,
            "pytest-rocrand-tune": text.distinct(result.get("version") for result in results),
        }
        return {label: value for label, value in facts.items() if value}


def group_runs(results: Iterable[Result]) -> list[Run]:
    """Group results into runs, with the runs and their generators in sorted order."""
    groups: dict[tuple[str, Kernels, str], list[ResultView]] = {}
    for result in sorted(results, key=lambda result: result["generator"]):
        groups.setdefault(run_key(result), []).append(ResultView(result))
    return [Run(*key, views) for key, views in sorted(groups.items())]


def run_key(result: Result) -> tuple[str, Kernels, str]:
    """Return the architecture, the kernels and the device that a result was measured with."""
    device = result["device"]["name"] if "device" in result else ""
    return result["arch"], result["kernels"], device


def side_by_side(runs: list[Run]) -> dict[str, list[ResultView | None]]:
    """Return, for each generator, its result in each run, or None where a run lacks it."""
    columns = [{view.generator: view for view in run.views} for run in runs]
    names = sorted({name for column in columns for name in column})
    return {name: [column.get(name) for column in columns] for name in names}


def _percent(share: float) -> str:
    return f"{share * 100:g}%"


def _standing(view: ResultView) -> str:
    """Return the words under which the headline counts a generator."""
    if view.decision is Decision.NONE:
        return "without a recommendation"
    if view.has_no_effect:
        return "tuned but not used by this rocRAND"
    if not view.is_counted:
        return "timed in only some cases"
    if view.decision is Decision.KEPT:
        return "already best"
    # A config also changes if the current one is invalid, and then it need not be faster.
    gain = view.unless_kept(view.gain)
    is_faster = gain and gain["baseline"] == view.current_config and gain["ratio"] > 1
    return "improved" if is_faster else "given a new config"


def _warnings(view: ResultView) -> list[str]:
    warnings = view.result.get("warnings", [])
    if not view.chosen:
        warnings = [view.result.get("decision", "No config is recommended."), *warnings]
    # The reports put the generator's name in front of each warning themselves.
    return [warning.removeprefix(f"{view.generator}: ") for warning in warnings]


def _mean_gain(baseline: str, gains: list[Gain | None]) -> str:
    """Return the sentence that gives the geometric mean of the gains, or "" if there are none."""
    ratios = [gain["ratio"] for gain in gains if gain]
    if not ratios:
        return ""
    remark = f" (geometric mean of {len(ratios)} generators)" if len(ratios) > 1 else ""
    return f"Gain over {baseline}: {text.change(statistics.geometric_mean(ratios))}{remark}."


def _validation(views: list[ResultView]) -> str:
    recommended = [view for view in views if view.chosen]
    validated = [view for view in recommended if view.result.get("validated")]
    if not validated:
        return ""
    tally = f"{len(validated)} of {len(recommended)} recommended configs passed every check"
    if any(view.known_issues for view in views):
        return f"{tally}, apart from known issues"
    return tally


def _device(result: Result) -> str:
    if "device" not in result:
        return ""
    device = result["device"]
    values_by_form = {
        "{}": device["name"],
        "{} compute units": device.get("compute_units"),
        "wave size {}": device.get("wave_size"),
        "driver {}": device.get("driver"),
    }
    return ", ".join(form.format(value) for form, value in values_by_form.items() if value)


def _settings(result: Result) -> str:
    """List the options that are set. The number 0 is a setting, although it equals False."""
    return ", ".join(
        f"{name}={value}"
        for name, value in result.get("options", {}).items()
        if value is not False and value not in (None, "", [], {})
    )


def _sensors(readings: list[Reading]) -> str:
    """Summarise the range of each sensor, and how often the device was throttled."""
    values_by_unit = {
        "°C": [reading["celsius"] for reading in readings],
        "MHz core": [reading["core_mhz"] for reading in readings],
        "MHz memory": [reading["memory_mhz"] for reading in readings],
    }
    parts = []
    for unit, values in values_by_unit.items():
        if span := text.span(round(value) for value in values if value is not None):
            parts.append(f"{span} {unit}")
    throttled = [reading for reading in readings if reading["throttled"]]
    reasons = text.distinct(reason for reading in throttled for reason in reading["throttled"])
    if reasons:
        parts.append(f"throttled at {len(throttled)} of {len(readings)} configs ({reasons})")
    return ", ".join(parts)
