"""Reads stored and imported results as the cards that `choice.decide` takes."""

import math
from dataclasses import replace

from ..headers.destination import Destination
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.result import Result, Values
from ..model.workload import CASES, Mix, Times
from ..options.settings import Settings
from ..results.plausible import is_imported, matches_header, valid_configs
from ..results.times import all_times, largest_size, mix_of, times_from
from .choice import MIN_STORED_GAIN, Card, Limits, decide


def card_of(result: Result, max_regression: float | None = None, mix: Mix | None = None) -> Card:
    """Return a result's card. The limit and the mix default to those that it was tuned with."""
    options = result.get("options", {})
    if mix is None:
        # As during tuning, the regression-check sizes apply unless the user named the sizes.
        mix = replace(mix_of(result, CASES), regression_sizes_bind=not options.get("sizes"))
    if max_regression is None:
        stored = options.get("max_regression")
        is_valid = isinstance(stored, int | float) and stored >= 0
        max_regression = options["max_regression"] if is_valid else Settings.max_regression

    if any(workload.weight for workload in mix.scored):
        limits, times = Limits(mix, max_regression), _valid_times(result, mix)
    else:  # An imported result has no time for single cases, and so no limit on them.
        limits = Limits(Mix(CASES[:1], {largest_size(result): 1.0}), math.inf)
        (workload,) = limits.mix.scored
        valid = (entry for entry in result["configs"] if entry["status"] == "ok")
        times = {Config.from_dict(entry): {workload: entry["score"]} for entry in valid}
    samples = result.get("upstream_samples", [])
    return Card(
        limits=limits,
        times=times,
        name=card_name(result) or Card.name,
        failed=failed_configs(result),
        tuned_against=_config(result.get("incumbent")),
        default=_config(result.get("default")),
        recommended=_config(result["chosen"]),
        unpaired_samples={Config.from_dict(entry["config"]): entry["ms"] for entry in samples},
        # The upstream tuner takes any gain, so an import does too unless its samples disagree.
        min_gain=1 if is_imported(result) else MIN_STORED_GAIN,
    )


def with_recommendation(result: Result, current: Config | None) -> Result:
    """Return an imported result with a config chosen from its times, and any other unchanged."""
    if not is_imported(result) or not valid_configs(result):
        return result
    decision = decide([card_of(result)], current)
    decided = result.copy()
    decided["chosen"] = decision.chosen.as_dict()
    decided["incumbent"] = current.as_dict() if current else None
    decided["decision"] = decision.text
    return decided


def header_config(result: Result, destination: Destination) -> Config | None:
    """Return the config that the headers have today, or None if the result has no time for it."""
    generator, arch = destination.generators[result["generator"]], result["arch"]
    values = next(filter(None, destination.replaced_values(generator, arch)), {})
    if not (values or destination.tree or is_imported(result)):
        return None  # A folder without a value for this architecture does not say what is current.
    defaults = {name.lower(): value for name, value in result.get("default", {}).items()}
    values = (defaults or destination.effective_values(generator, arch)) | values
    matching = [
        config
        for config in valid_configs(result)
        if values and matches_header(config.as_dict(), values)
    ]
    return matching[0] if len(matching) == 1 else None


def card_name(result: Result) -> str | None:
    """Return the name and size of a result's card, or None if it records no device."""
    if "device" not in result:
        return None
    units = result["device"]["compute_units"]
    return excerpt(result["device"]["name"], 80) + (f" with {units} compute units" if units else "")


def failed_configs(result: Result) -> frozenset[Config]:
    return frozenset(map(Config.from_dict, result["configs"])) - valid_configs(result)


def has_validated(result: Result, config: Config) -> bool:
    """Return True if `config` passed every check in every case that the result timed."""
    if config.as_dict() == result["chosen"]:
        return result.get("validated", False)
    for validation in result.get("validations", []):
        if validation["config"] == config.as_dict():
            cases = validation["cases"]
            verdicts = {check["verdict"] for checks in cases.values() for check in checks}
            timed_cases = {case.name for case in mix_of(result, CASES).cases}
            if cases.keys() >= timed_cases and "fail" not in verdicts:
                return True
    return False


def _valid_times(result: Result, mix: Mix) -> dict[Config, Times]:
    """Return the times of the valid configs that were timed in every scored workload."""
    workloads = mix.scored + mix.regression_checks
    if empty := next((workload for workload in workloads if not workload.count), None):
        raise TuneError(f"{empty.case.name} cannot have been timed at {empty.size} bytes.")
    valid, scored = valid_configs(result), set(mix.scored)
    stored = {
        Config.from_dict(config_times["config"]): times_from(config_times, workloads)
        for config_times in all_times(result)
    }
    return {
        config: times
        for config, times in stored.items()
        if config in valid and times.keys() >= scored
    }


def _config(values: Values | None) -> Config | None:
    return Config.from_dict(values) if values else None
