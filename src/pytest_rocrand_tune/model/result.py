"""The shape of a results file, `results/<generator>_<arch>.json`.

Files are checked against it as they are read. After a change, run `tools/make_schema.py`.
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
    ms: Positive  # the median time of one launch
    bytes: Size


class Reading(TypedDict):
    """What the sensors showed. None stands for a sensor that is missing."""

    time: float  # seconds since the epoch
    celsius: float | None
    core_mhz: float | None
    memory_mhz: float | None
    throttled: list[str]  # the reasons in force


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
    name: str
    verdict: Literal["pass", "fail", "known"]  # "known": a known finding, passed with a warning
    figure: float  # a count for an exact check, a p-value for a statistical one
    seen: str
    expected: str


class Validation(TypedDict):
    """The full battery at one config."""

    config: Values
    cases: dict[str, list[Check]]


class Gain(TypedDict):
    """A baseline's time over the choice's, from the final, interleaved samples."""

    baseline: Values
    ratio: Positive
    low: float
    high: float
    confidence: float
    cases: dict[str, Positive]  # the same ratio for each case: below 1 is a slowdown


class Finalist(TypedDict):
    config: Values
    score: Positive
    cases: dict[str, CaseTime]


class SizeWeight(TypedDict):
    bytes: Size
    weight: Weight


class StoredMix(TypedDict):
    """What was timed, and how the score weighs it."""

    sizes: Annotated[list[SizeWeight], Meta(min_length=1)]
    weights: dict[str, Weight]  # by type, distribution or case
    poisson_lambda: Positive
    guards: list[Size]


class SizeTimes(TypedDict):
    bytes: Size
    ms: dict[str, Positive]  # by case


class ConfigTimes(TypedDict):
    config: Values
    sizes: list[SizeTimes]


class SizeGain(TypedDict):
    bytes: Size
    gain: Gain


class Cost(TypedDict):
    """What a config costs besides the time of its calls."""

    config: Values
    first_value_ms: Positive  # from creating a generator to its first value
    state_bytes: int


class KernelResources(TypedDict):
    """The most that any kernel of a variant needs. platforms/resources.py explains each figure."""

    variant: dict[str, int]  # threads, parameters, and blocks where a build fixes them
    registers: int
    spilled_bytes: int
    stack_bytes: int
    shared_bytes: int
    scalar_registers: int | None
    spilled_scalar_registers: int | None
    occupancy: int | None


class Effect(TypedDict):
    """Whether the choice took effect when rocRAND's own generator ran from a patched copy."""

    verdict: Literal["seen", "cannot", "failed", "not_tried"]  # "cannot": the tree has an obstacle
    reason: str  # what was seen, or why not, to follow a colon


class DeviceInfo(TypedDict):
    name: str
    compute_units: int | None
    wave_size: int | None
    driver: str


class CompilerInfo(TypedDict):
    path: str
    version: str
    flags: list[str]


class StoredRecipe(TypedDict):
    """The identity of what was measured. The digests of its files are the result's `sources`."""

    hash: str
    entry_point: str  # these two are digests
    compiler: str
    folders: dict[str, str]  # that the first parts of the names in `sources` stand for
    declared_in: dict[str, str]  # the file that declares a user's generator, and its digest


class Contender(TypedDict):
    """A config that may be faster than the incumbent, which stays for want of proof."""

    config: Values
    gain: Gain


class Declaration(TypedDict):
    """Of a generator that a reader may not know. Its default config is the result's `default`."""

    word_bits: Annotated[int, Meta(ge=32, le=64, multiple_of=32)]
    cases: list[str]


class Result(TypedDict):
    format: Annotated[int, Meta(ge=1, le=FORMAT)]
    generator: str
    arch: str
    kernels: Kernels
    chosen: Values | None
    configs: list[Entry]
    declaration: NotRequired[Declaration]
    # Files imported from the upstream tuner lack most of the keys below.
    validated: NotRequired[bool]  # the choice passed the full battery in every selected case
    complete: NotRequired[bool]  # every case of the generator was selected; true if absent
    decision: NotRequired[str]  # why this choice, or why none, in a sentence
    incumbent: NotRequired[Values | None]
    default: NotRequired[Values]  # with the default of each added parameter
    gain: NotRequired[Gain | None]  # over the incumbent, or the default if that cannot launch
    gain_over_default: NotRequired[Gain | None]
    # The keys above and `finalists` are about the largest size. These are about all sizes.
    workload: NotRequired[StoredMix]
    times: NotRequired[list[ConfigTimes]]  # of the valid configs; a finalist's include the guards
    weighted_gain: NotRequired[Gain | None]  # its `cases` have each one's worst size that counts
    weighted_gain_over_default: NotRequired[Gain | None]
    size_gains: NotRequired[list[SizeGain]]
    unproven: NotRequired[Contender]
    costs: NotRequired[list[Cost]]  # of the choice and the incumbent
    resources: NotRequired[list[KernelResources]]
    effect: NotRequired[Effect]
    finalists: NotRequired[list[Finalist]]
    validations: NotRequired[list[Validation]]
    default_ordering: NotRequired[Validation]  # the checks of a rocRAND tree as it is
    digests: NotRequired[dict[str, str]]  # by case
    warnings: NotRequired[list[str]]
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
