"""Defines the structure of a results file, `results/<generator>_<arch>.json`.

Files are checked against these types as they are read. After a change, run `tools/make_schema.py`.
Some keys keep older terms: `incumbent` is the current config, `chosen` is the recommended config,
`guards` are the regression-check sizes, and `effect` is the verdict of the patch check.
"""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

from .config import MAX_VALUE

FORMAT = 1

Kernels = Literal["rocrand", "bundled"]
Positive = Annotated[float, Meta(gt=0)]
Weight = Annotated[float, Meta(ge=0)]
Size = Annotated[int, Meta(ge=1)]
Count = Annotated[int, Meta(ge=1, le=MAX_VALUE)]
Values = Annotated[  # Config.as_dict()
    dict[str, Annotated[int, Meta(ge=0, le=MAX_VALUE)]],
    Meta(extra_json_schema={"required": ["threads", "blocks"]}),
]

Status = Literal[
    "ok",
    "compile_error",
    "launch_error",  # a missing symbol, or an error from the generator or the runtime
    "crash",
    "timeout",
    "invalid_output",
    "invalid_time",
    "outside_limits",  # an imported config that breaks a limit of its generator
]


class CaseTime(TypedDict):
    """The time and the output size of one case."""

    ms: Positive  # the median time of one launch
    bytes: Size


class Reading(TypedDict):
    """What the device's sensors showed. A missing sensor gives None."""

    time: float  # seconds since the epoch
    celsius: float | None
    core_mhz: float | None
    memory_mhz: float | None
    throttled: list[str]  # the reasons for throttling that were active


class Entry(TypedDict):
    """One config that was tried. Parameters from --tune-param are further keys."""

    threads: Count
    blocks: Count
    status: Status
    reason: NotRequired[str]  # unless the status is "ok"
    score: NotRequired[Positive]  # if the status is "ok"
    cases: dict[str, CaseTime]  # by Case.name; empty if nothing was timed or the entry is imported
    sensors: NotRequired[Reading]


class Check(TypedDict):
    """The outcome of one check on one case."""

    name: str
    verdict: Literal["pass", "fail", "known"]  # "known": a known issue, passed with a warning
    figure: float  # a count for an exact check, a p-value for a statistical one
    seen: str
    expected: str


class Validation(TypedDict):
    """The checks of the full test battery at one config, by case."""

    config: Values
    cases: dict[str, list[Check]]


class Gain(TypedDict):
    """A baseline's time over a config's time, from the interleaved samples of the finals."""

    baseline: Values
    ratio: Positive
    low: float  # `low` and `high` bound the confidence interval of `ratio`.
    high: float
    confidence: float  # 0 if there is no interval
    cases: dict[str, Positive]  # the same ratio for each case: below 1 is a slowdown


class Finalist(TypedDict):
    """A config's times in the finals, at the largest call size."""

    config: Values
    score: Positive
    cases: dict[str, CaseTime]


class SizeWeight(TypedDict):
    """A call size, and its weight in the score."""

    bytes: Size
    weight: Weight


class StoredMix(TypedDict):
    """The workloads that were timed, and their weights in the score."""

    sizes: Annotated[list[SizeWeight], Meta(min_length=1)]
    weights: dict[str, Weight]  # by type, distribution or case
    poisson_lambda: Positive
    guards: list[Size]  # the regression-check sizes, which are not part of the score


class SizeTimes(TypedDict):
    """A config's times at one call size."""

    bytes: Size
    ms: dict[str, Positive]  # by case


class ConfigTimes(TypedDict):
    """A config's times at every call size at which it was timed."""

    config: Values
    sizes: list[SizeTimes]


class SizeGain(TypedDict):
    """The gain of the recommended config at one call size."""

    bytes: Size
    gain: Gain


class Cost(TypedDict):
    """The start-up time and the state size of a config."""

    config: Values
    first_value_ms: Positive  # from creating a generator to its first value
    state_bytes: int


class KernelResources(TypedDict):
    """The most that any kernel of a variant needs, as platforms/resources.py defines it."""

    variant: dict[str, int]  # threads, parameters, and blocks where a build fixes them
    registers: int
    spilled_bytes: int
    stack_bytes: int
    shared_bytes: int
    scalar_registers: int | None
    spilled_scalar_registers: int | None
    occupancy: int | None


class Effect(TypedDict):
    """The verdict of the patch check, which runs rocRAND's generator from a patched copy."""

    # "seen" means that the patch is verified, and "cannot" that this tree ignores the tuned value.
    verdict: Literal["seen", "cannot", "failed", "not_tried"]
    reason: str  # a phrase that explains the verdict, written to follow a colon


class DeviceInfo(TypedDict):
    """The device that was measured. An imported result has only its name."""

    name: str
    compute_units: int | None
    wave_size: int | None
    driver: str


class CompilerInfo(TypedDict):
    """The compiler that built the variants."""

    path: str
    version: str
    flags: list[str]


class StoredRecipe(TypedDict):
    """The identity of what was measured. The digests of its files are the result's `sources`."""

    hash: str
    entry_point: str  # a digest of the translation unit
    compiler: str  # a digest of the compiler's identity
    folders: dict[str, str]  # the folder that the first part of each name in `sources` stands for
    declared_in: dict[str, str]  # the file that declares a user's generator, and its digest


class Contender(TypedDict):
    """A config that may be faster than the current one, but not significantly so."""

    config: Values
    gain: Gain


class Overruled(TypedDict):
    """The config that a run recommended, where another is written instead."""

    config: Values
    gain: Gain | None
    explanation: list[str]


class ConfigSamples(TypedDict):
    """The single times of one config in the upstream tuner's cache."""

    config: Values
    ms: Annotated[list[Positive], Meta(min_length=2)]


class CaseSpills(TypedDict):
    """The bytes of registers per thread that each case's kernels spill at one config, if any."""

    config: Values
    cases: dict[str, int]


class WriteSpeed(TypedDict):
    """How fast the device writes a buffer of one size, with a kernel that computes nothing."""

    bytes: Size
    bytes_per_ms: Positive


class Declaration(TypedDict):
    """A generator that a reader may not know. Its default config is the result's `default`."""

    word_bits: Annotated[int, Meta(ge=32, le=64, multiple_of=32)]
    cases: list[str]


class Result(TypedDict):
    """Everything that one run measured and decided for one generator on one architecture."""

    format: Annotated[int, Meta(ge=1, le=FORMAT)]
    generator: str
    arch: str
    kernels: Kernels
    chosen: Values | None  # the recommended config
    configs: list[Entry]
    declaration: NotRequired[Declaration]
    # Files imported from the upstream tuner lack most of the keys below.
    validated: NotRequired[bool]  # `chosen` passed the full battery in every selected case
    complete: NotRequired[bool]  # every case of the generator was selected; true if absent
    decision: NotRequired[str]  # a sentence on why `chosen` is recommended, or why nothing is
    incumbent: NotRequired[Values | None]  # the config that was current when the run began
    default: NotRequired[Values]  # with the default of each added parameter
    gain: NotRequired[Gain | None]  # over `incumbent`, or over `default` if that cannot launch
    gain_over_default: NotRequired[Gain | None]
    # The keys above and `finalists` are about the largest size. These are about all sizes.
    workload: NotRequired[StoredMix]
    # The times of the valid configs. A finalist's include the regression-check sizes.
    times: NotRequired[list[ConfigTimes]]
    weighted_gain: NotRequired[Gain | None]  # Its `cases` hold each case's worst weighted size.
    weighted_gain_over_default: NotRequired[Gain | None]
    size_gains: NotRequired[list[SizeGain]]
    unproven: NotRequired[Contender]
    costs: NotRequired[list[Cost]]  # of `chosen`, and then of the baseline if that differs
    resources: NotRequired[list[KernelResources]]
    effect: NotRequired[Effect]
    finalists: NotRequired[list[Finalist]]
    validations: NotRequired[list[Validation]]
    default_ordering: NotRequired[Validation]  # the checks of the unmodified rocRAND tree
    digests: NotRequired[dict[str, str]]  # by case
    warnings: NotRequired[list[str]]
    choice_warnings: NotRequired[list[str]]  # those of `warnings` that hold only for `chosen`
    case_spills: NotRequired[CaseSpills]  # at the config that the run recommended
    write_speeds: NotRequired[list[WriteSpeed]]  # at each scored size
    device: NotRequired[DeviceInfo]
    compiler: NotRequired[CompilerInfo]
    sources: NotRequired[dict[str, str]]  # a digest of each file that decides the times
    source_hash: NotRequired[str]  # of `sources`
    recipe: NotRequired[StoredRecipe]
    commit: NotRequired[str]  # of the source, and whether it had uncommitted edits
    seed: NotRequired[int]
    options: NotRequired[dict[str, Any]]
    date: NotRequired[str]  # ISO 8601, UTC
    seconds: NotRequired[dict[str, float]]  # wall time by phase
    version: NotRequired[str]  # of pytest-rocrand-tune
    # No run stores these two. They are added in memory, by an import and by a later decision.
    upstream_samples: NotRequired[list[ConfigSamples]]
    overruled: NotRequired[Overruled]
