"""Results grouped by what was measured and on what, since only those may be averaged."""

import shlex
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from ...model import formatting as text
from ...model.result import Gain, Kernels, Reading, Result
from ...subjects.registry import CONDITIONS, TITLES, restrictions
from .view import ResultView, rejection_counts


@dataclass(frozen=True)
class Run:
    """The results for one architecture, kind of kernels and card."""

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
        return restrictions(self.kernels, self.arch)

    @property
    def headline(self) -> str:
        """The result. It claims nothing for a value that cannot take effect."""
        counted = [view for view in self.views if view.counts]
        sentences = _mean("the incumbent", [view.gain for view in counted])
        if self.shows_default:
            sentences += _mean("the default config", [view.gain_over_default for view in counted])
        counts = Counter(map(_standing, self.views))
        sentences.append(f"Generators: {', '.join(f'{n} {x}' for x, n in counts.most_common())}.")
        if names := [x.generator for x in self.views if x.chosen and not x.counts]:
            sentences.append(f"No gain is counted for {', '.join(names)}.")
        return " ".join(sentences)

    @property
    def essentials(self) -> dict[str, str]:
        """What a reviewer must know beside the headline."""
        known_issues = {x for view in self.views for x in view.known_findings}
        concerned = ", ".join(x.generator for x in self.views if x.known_findings)
        none = "none" if any(x.result.get("validations") for x in self.views) else ""
        lines = {
            "Commit": self._commits,
            "Effect": self._effect_tally if self.kernels in CONDITIONS else "",
            "Known findings": f"{len(known_issues)}, in {concerned}" if known_issues else none,
        }
        return {name: line for name, line in lines.items() if line}

    @property
    def condition(self) -> str:
        return CONDITIONS.get(self.kernels, "")

    @property
    def _commits(self) -> str:
        if not any("commit" in x.result for x in self.views):
            return "not recorded" if self.kernels in CONDITIONS else ""
        commits = self._by_text(lambda x: [x.result.get("commit", "not recorded")])
        return "; ".join(f"{x} ({names})" if len(commits) > 1 else x for names, x in commits)

    @property
    def _effect_tally(self) -> str:
        counts = Counter(x.effect for x in self.views if x.chosen)
        return ", ".join(f"{effect} for {count}" for effect, count in counts.most_common())

    @property
    def shows_effect(self) -> bool:
        return any("effect" in x.result for x in self.views)

    def effects(self, *verdicts: str) -> list[tuple[str, str]]:
        """What was seen of each value's effect, or why nothing was: for these verdicts, or all."""

        def lines(view: ResultView) -> Iterator[str]:
            effect = view.result.get("effect")
            if view.chosen and effect and (not verdicts or effect["verdict"] in verdicts):
                yield f"{view.effect}: {effect['reason']}"

        return self._by_text(lines)

    @property
    def known_findings(self) -> list[tuple[str, str]]:
        return self._by_text(lambda x: x.known_findings)

    def _by_text(self, texts_of: Callable[[ResultView], Iterable[str]]) -> list[tuple[str, str]]:
        """Each text once, after the generators that it concerns unless that is all of them."""
        concerned: dict[str, list[str]] = {}
        for view in self.views:
            for line in dict.fromkeys(texts_of(view)):
                concerned.setdefault(line, []).append(view.generator)
        return [
            ("" if 1 < len(names) == len(self.views) else ", ".join(names), line)
            for line, names in concerned.items()
        ]

    @property
    def shows_default(self) -> bool:
        """Whether the gain over the default says more than the gain over the incumbent."""
        return any(
            x.gain_over_default
            and (not x.gain or x.gain["baseline"] != x.gain_over_default["baseline"])
            for x in self.views
        )

    @property
    def sizes(self) -> dict[int, str]:
        """The sizes at which there are gains, each with the part that it played."""
        roles = {}
        for view in self.views:
            for size in view.size_gains:
                weight = view.mix.sizes.get(size)
                roles[size] = "guard" if weight is None else f"weight {weight:g}"
        return dict(sorted(roles.items()))

    def mean_gain_at(self, size: int) -> float | None:
        gains = [view.size_gains for view in self.views if view.counts]
        ratios = [x[size]["ratio"] for x in gains if size in x]
        return statistics.geometric_mean(ratios) if ratios else None

    @property
    def confidence(self) -> str:
        gains = (gain for x in self.views for gain in (x.gain, x.gain_over_default) if gain)
        return text.distinct(f"{gain['confidence'] * 100:g}%" for gain in gains)

    @property
    def warnings(self) -> list[tuple[str, str]]:
        return self._by_text(_warnings)

    @property
    def readings(self) -> list[Reading]:
        entries = (entry for view in self.views for entry in view.result["configs"])
        readings = (entry["sensors"] for entry in entries if "sensors" in entry)
        return sorted(readings, key=lambda reading: reading["time"])

    @property
    def invocation(self) -> dict[str, str]:
        """The compiler's command and the settings. They name folders, so the summary lacks them."""
        results = [view.result for view in self.views]
        compilers = (result["compiler"] for result in results if "compiler" in result)
        lines = {
            "Command": text.distinct(shlex.join([x["path"], *x["flags"]]) for x in compilers),
            "Settings": text.distinct(map(_settings, results)),
        }
        return {name: line for name, line in lines.items() if line}

    @property
    def facts(self) -> dict[str, str]:
        """The hardware and the method."""
        results = [view.result for view in self.views]
        compilers = [result["compiler"] for result in results if "compiler" in result]
        dates = sorted(result["date"] for result in results if "date" in result)
        seconds = sum(sum(result.get("seconds", {}).values()) for result in results)
        facts = {
            "Device": text.distinct(map(_device, results)),
            "Compiler": text.distinct(compiler["version"] for compiler in compilers),
            "Source hash": text.distinct(r.get("source_hash", "")[:12] for r in results),
            "Validation": _validation(self.views),
            "Rejected configs": rejection_counts(x for o in self.views for x in o.rejected),
            "Seed": text.distinct(result.get("seed") for result in results),
            "Sensors": _sensors(self.readings),
            "Date": " to ".join(dict.fromkeys(date[:10] for date in dates[:1] + dates[-1:])),
            "Time measuring, without builds": str(timedelta(seconds=round(seconds)))
            if seconds
            else "",
            "pytest-rocrand-tune": text.distinct(result.get("version") for result in results),
        }
        return {name: value for name, value in facts.items() if value}


def group_runs(results: Iterable[Result]) -> list[Run]:
    groups: dict[tuple[str, Kernels, str], list[ResultView]] = {}
    for result in sorted(results, key=lambda result: result["generator"]):
        groups.setdefault(run_key(result), []).append(ResultView(result))
    return [Run(*key, views) for key, views in sorted(groups.items())]


def run_key(result: Result) -> tuple[str, Kernels, str]:
    return result["arch"], result["kernels"], result["device"]["name"] if "device" in result else ""


def side_by_side(runs: list[Run]) -> dict[str, list[ResultView | None]]:
    """For each generator, its view in each run."""
    columns = [{view.generator: view for view in run.views} for run in runs]
    names = sorted({name for column in columns for name in column})
    return {name: [column.get(name) for column in columns] for name in names}


def _standing(view: ResultView) -> str:
    if not view.chosen:
        return "with no choice"
    if view.has_no_effect:
        return "without effect"
    return view.verdict if view.counts else "timed in only some cases"


def _warnings(view: ResultView) -> list[str]:
    warnings = view.result.get("warnings", [])
    if not view.chosen:
        warnings = [view.result.get("decision", "No config was chosen."), *warnings]
    return [x.removeprefix(f"{view.generator}: ") for x in warnings]  # the list names it itself


def _mean(baseline: str, gains: list[Gain | None]) -> list[str]:
    ratios = [gain["ratio"] for gain in gains if gain]
    if not ratios:
        return []
    remark = f" (geometric mean of {len(ratios)})" if len(ratios) > 1 else ""
    return [f"Gain over {baseline}: {text.change(statistics.geometric_mean(ratios))}{remark}."]


def _validation(views: list[ResultView]) -> str:
    passed = [bool(x.result.get("validated")) for x in views if x.chosen]
    remark = ", apart from known findings" if any(x.known_findings for x in views) else ""
    tally = f"{sum(passed)} of {len(passed)} choices passed every check{remark}"
    return tally if any(passed) else ""


def _device(result: Result) -> str:
    if "device" not in result:
        return ""
    device = result["device"]
    parts = {
        "{}": device["name"],
        "{} compute units": device.get("compute_units"),
        "wave size {}": device.get("wave_size"),
        "driver {}": device.get("driver"),
    }
    return ", ".join(form.format(value) for form, value in parts.items() if value)


def _settings(result: Result) -> str:
    return ", ".join(
        f"{name}={value}"
        for name, value in result.get("options", {}).items()
        if value is not False and value not in (None, "", [], {})
    )


def _sensors(readings: list[Reading]) -> str:
    def span(values: Iterable[float | None], unit: str) -> list[str]:
        known = sorted(round(value) for value in values if value is not None)
        ends = dict.fromkeys(known[:1] + known[-1:])
        return [f"{' to '.join(map(str, ends))} {unit}"] if known else []

    throttled = [reading for reading in readings if reading["throttled"]]
    reasons = text.distinct(reason for reading in throttled for reason in reading["throttled"])
    throttling = f"throttled at {len(throttled)} of {len(readings)} configs ({reasons})"
    return ", ".join(
        span((reading["celsius"] for reading in readings), "°C")
        + span((reading["core_mhz"] for reading in readings), "MHz core")
        + span((reading["memory_mhz"] for reading in readings), "MHz memory")
        + ([throttling] if reasons else [])
    )
