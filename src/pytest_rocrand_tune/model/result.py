"""Defines the structure of a results file, `results/<generator>_<arch>.json`.

Files are checked against these types as they are read. The docstrings of the classes and of their
keys become the descriptions in `results/schema.json`, so run `tools/make_schema.py` after a change.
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
    "launch_error",
    "crash",
    "timeout",
    "invalid_output",
    "invalid_time",
    "outside_limits",
]


class CaseTime(TypedDict):
    """The time and the output size of one case, such as float-normal."""

    ms: Positive
    """The median time of one call, in milliseconds."""
    bytes: Size
    """The bytes that one call writes."""


class Reading(TypedDict):
    """What the device's sensors showed. A missing sensor gives null."""

    time: float
    """The seconds since the epoch."""
    celsius: float | None
    """The device's temperature."""
    core_mhz: float | None
    """The clock of the device's cores."""
    memory_mhz: float | None
    """The clock of the device's memory."""
    throttled: list[str]
    """The reasons for throttling that were active."""


class Entry(TypedDict):
    """One config that was tried. Any further key is a parameter from --tune-param."""

    threads: Count
    """The threads per block."""
    blocks: Count
    """The blocks per launch."""
    status: Status
    """Whether the config is valid, or else how it failed. `launch_error` is a missing symbol, or
    an error from the generator or the runtime. `outside_limits` is an imported config that breaks
    a limit of its generator."""
    reason: NotRequired[str]
    """Why the config failed. It is present unless the status is `ok`."""
    score: NotRequired[Positive]
    """The milliseconds per GiB, as the unweighted geometric mean of `cases`. It is present only if
    the status is `ok`."""
    cases: dict[str, CaseTime]
    """The time of each case at the largest size. A finalist's times come from the finals. It is
    empty if nothing was timed, or if the entry is imported."""
    sensors: NotRequired[Reading]
    """The sensors' readings just before the config was timed."""


class Check(TypedDict):
    """The outcome of one check on one case."""

    name: str
    """The check's name, as docs/checks.md lists it."""
    verdict: Literal["pass", "fail", "known"]
    """The outcome. `known` means that the check met a known issue, which does not fail an item."""
    figure: float
    """The number of problems for an exact check, or the p-value for a statistical one."""
    seen: str
    """What the check observed, in words."""
    expected: str
    """What the check expected, in words."""


class Validation(TypedDict):
    """The checks of the full test battery at one config."""

    config: Values
    """The config that was checked."""
    cases: dict[str, list[Check]]
    """The checks of each case."""


class Gain(TypedDict):
    """A config's speed relative to a baseline, from the interleaved samples of the finals."""

    baseline: Values
    """The config that it was compared with."""
    ratio: Positive
    """The baseline's time divided by the config's, so a ratio below 1 is a slowdown."""
    low: float
    """The lower end of the confidence interval of `ratio`."""
    high: float
    """The upper end of the confidence interval of `ratio`."""
    confidence: float
    """The interval's confidence level, such as 0.99, or 0 if there is no interval."""
    cases: dict[str, Positive]
    """The ratio for each case. In a gain over several sizes, it is that of the worst size."""


class Finalist(TypedDict):
    """A config's times in the finals, at the largest call size."""

    config: Values
    """The config that was timed."""
    score: Positive
    """The milliseconds per GiB, as the unweighted geometric mean of `cases`."""
    cases: dict[str, CaseTime]
    """The time of each case."""


class SizeWeight(TypedDict):
    """A call size that is part of the score."""

    bytes: Size
    """The bytes that one call writes."""
    weight: Weight
    """The size's weight in the score."""


class StoredMix(TypedDict):
    """The workloads that were timed, and their weights in the score."""

    sizes: Annotated[list[SizeWeight], Meta(min_length=1)]
    """The sizes at which every config was timed."""
    weights: dict[str, Weight]
    """The weights of types, distributions and cases, by name. Any other has the weight 1."""
    poisson_lambda: Positive
    """The lambda at which the Poisson distribution was timed."""
    guards: list[Size]
    """The regression-check sizes in bytes, which are not part of the score."""


class SizeTimes(TypedDict):
    """A config's times at one call size."""

    bytes: Size
    """The bytes that one call writes."""
    ms: dict[str, Positive]
    """The median time of one call for each case, in milliseconds."""


class ConfigTimes(TypedDict):
    """A config's times at every call size at which it was timed."""

    config: Values
    """The config that was timed."""
    sizes: list[SizeTimes]
    """Its times at each size."""


class SizeGain(TypedDict):
    """The gain of the recommended config at one call size."""

    bytes: Size
    """The bytes that one call writes."""
    gain: Gain
    """The gain at that size."""


class Cost(TypedDict):
    """The start-up time and the state size of a config."""

    config: Values
    """The config that was measured."""
    first_value_ms: Positive
    """The milliseconds from creating a generator to its first value."""
    state_bytes: int
    """The bytes of memory that the generator holds."""


class KernelResources(TypedDict):
    """The most that any kernel of one build needs, as the compiler reports it."""

    variant: dict[str, int]
    """The threads, the parameters, and the blocks if the build fixes them."""
    registers: int
    """The registers per thread."""
    spilled_bytes: int
    """The bytes of registers that a thread spills."""
    stack_bytes: int
    """The bytes of stack or scratch memory per thread."""
    shared_bytes: int
    """The bytes of shared memory per block."""
    scalar_registers: int | None
    """The scalar registers. Only AMD's compiler reports them."""
    spilled_scalar_registers: int | None
    """The scalar registers that are spilled. Only AMD's compiler reports them."""
    occupancy: int | None
    """The waves per SIMD unit. Only AMD's compiler reports them."""


class Effect(TypedDict):
    """The verdict of the patch check, which runs rocRAND's generator from a patched copy."""

    verdict: Literal["seen", "cannot", "failed", "not_tried"]
    """`seen` means that the patch is verified, and `cannot` that this tree ignores the tuned
    value. After `failed`, the value is not written. `not_tried` means that there was nothing to
    run, usually because the tree has the value already."""
    reason: str
    """A phrase that explains the verdict, written to follow a colon."""


class DeviceInfo(TypedDict):
    """The device that was measured. An imported result has only its name."""

    name: str
    """The name that the driver reports."""
    compute_units: int | None
    """The number of compute units."""
    wave_size: int | None
    """The threads in a wave or warp."""
    driver: str
    """The version of the driver or the runtime."""


class CompilerInfo(TypedDict):
    """The compiler that built the variants."""

    path: str
    """The compiler's file."""
    version: str
    """The line of its `--version` output that names it."""
    flags: list[str]
    """The flags that it was given."""


class StoredRecipe(TypedDict):
    """The identity of what was measured. The digests of its files are the result's `sources`."""

    hash: str
    """A digest of everything that decides the generator's build."""
    entry_point: str
    """A digest of the translation unit."""
    compiler: str
    """A digest of the compiler's identity."""
    folders: dict[str, str]
    """The folder that the first part of each name in `sources` stands for."""
    declared_in: dict[str, str]
    """The file that declares a user's generator, with its digest."""


class Contender(TypedDict):
    """A config that may be faster than the current one, but not significantly so."""

    config: Values
    """The config that was passed over."""
    gain: Gain
    """Its gain over the current config."""


class Overruled(TypedDict):
    """The config that a run recommended, where another is written instead."""

    config: Values
    """The config that the run recommended."""
    gain: Gain | None
    """The gain that the run measured for it."""
    explanation: list[str]
    """Sentences that say why another config is written."""


class ConfigSamples(TypedDict):
    """The single times of one config in the upstream tuner's cache."""

    config: Values
    """The config that was timed."""
    ms: Annotated[list[Positive], Meta(min_length=2)]
    """Its samples, in milliseconds."""


class CaseSpills(TypedDict):
    """The register spills of each case's kernels at one config."""

    config: Values
    """The config that was built."""
    cases: dict[str, int]
    """The bytes of registers that a thread spills, for each case that spills any."""


class WriteSpeed(TypedDict):
    """How fast the device writes a buffer of one size, with a kernel that computes nothing."""

    bytes: Size
    """The size of the buffer."""
    bytes_per_ms: Positive
    """The bytes that are written in one millisecond."""


class Declaration(TypedDict):
    """A generator that a reader may not know. Its default config is the result's `default`."""

    word_bits: Annotated[int, Meta(ge=32, le=64, multiple_of=32)]
    """The width of the engine's words."""
    cases: list[str]
    """The names of its cases."""


class Result(TypedDict):
    """Everything that one run measured and decided for one generator on one architecture.

    Only six keys are required. A file from an earlier version or another writer may lack any of
    the others, and unknown keys are ignored. A config is an object with `threads`, `blocks`, and
    a further key for each parameter from --tune-param.
    """

    format: Annotated[int, Meta(ge=1, le=FORMAT)]
    """The version of this format. A file in a newer format is refused."""
    generator: str
    """The generator's name as in rocRAND's config headers, such as `philox4_32_10`."""
    arch: str
    """The architecture that was measured, such as `gfx942`, `sm_90` or `cpu`."""
    kernels: Kernels
    """Whose kernels were measured: rocRAND's, or the bundled ones."""
    chosen: Values | None
    """The recommended config, or null if there is none."""
    configs: list[Entry]
    """One entry for each config that was tried."""
    declaration: NotRequired[Declaration]
    """The description of a generator that is not one of the built-in eleven."""
    validated: NotRequired[bool]
    """Whether the recommended config passed the full test battery in every selected case."""
    complete: NotRequired[bool]
    """Whether every case of the generator was selected, which is assumed if the key is absent. If
    it is false, no header is written."""
    decision: NotRequired[str]
    """Why this config is recommended, or why none is."""
    incumbent: NotRequired[Values | None]
    """The config that was current when the run began."""
    default: NotRequired[Values]
    """rocRAND's default config, with the default of each added parameter."""
    gain: NotRequired[Gain | None]
    """The gain at the largest size, with all cases weighted equally. It is measured against
    `incumbent`, or against `default` if that cannot launch."""
    gain_over_default: NotRequired[Gain | None]
    """The same as `gain`, but measured against `default`."""
    workload: NotRequired[StoredMix]
    """The sizes that were timed, and the weights in the score."""
    times: NotRequired[list[ConfigTimes]]
    """The times of the valid configs. A finalist's include the regression-check sizes."""
    weighted_gain: NotRequired[Gain | None]
    """The same as `gain`, but over all cases and sizes with their weights."""
    weighted_gain_over_default: NotRequired[Gain | None]
    """The same as `weighted_gain`, but measured against `default`."""
    size_gains: NotRequired[list[SizeGain]]
    """The gain at each size, including the regression-check sizes."""
    unproven: NotRequired[Contender]
    """A finalist that may be better than the current config, which was kept for lack of proof."""
    costs: NotRequired[list[Cost]]
    """The costs of the recommended config, and then those of the baseline if that differs."""
    resources: NotRequired[list[KernelResources]]
    """The registers and memory that each variant needs on a GPU."""
    effect: NotRequired[Effect]
    """Whether the recommended config took effect in a patched copy of rocRAND."""
    finalists: NotRequired[list[Finalist]]
    """The configs that were timed in the finals."""
    validations: NotRequired[list[Validation]]
    """The checks of each config that got the full test battery."""
    default_ordering: NotRequired[Validation]
    """The checks of the unmodified rocRAND tree under its default ordering."""
    digests: NotRequired[dict[str, str]]
    """For each case, the SHA-256 of the output that is compared with the known answers."""
    warnings: NotRequired[list[str]]
    """The run's warnings, as sentences."""
    choice_warnings: NotRequired[list[str]]
    """Those of `warnings` that apply only to the recommended config."""
    case_spills: NotRequired[CaseSpills]
    """The register spills at the config that the run recommended."""
    write_speeds: NotRequired[list[WriteSpeed]]
    """The device's plain write speed at each scored size."""
    device: NotRequired[DeviceInfo]
    """The device that was measured."""
    compiler: NotRequired[CompilerInfo]
    """The compiler that built the variants."""
    sources: NotRequired[dict[str, str]]
    """A digest of each source file that the generator's builds read."""
    source_hash: NotRequired[str]
    """One digest of all of `sources`."""
    recipe: NotRequired[StoredRecipe]
    """The identity of the build, by which later changes are detected."""
    commit: NotRequired[str]
    """The git commit of the source, and whether it had uncommitted edits."""
    seed: NotRequired[int]
    """The value of --tune-seed."""
    options: NotRequired[dict[str, Any]]
    """The settings of the run."""
    date: NotRequired[str]
    """The date and time of the run in UTC, in ISO 8601 format."""
    seconds: NotRequired[dict[str, float]]
    """The wall time of each phase, without builds."""
    version: NotRequired[str]
    """The version of pytest-rocrand-tune that wrote the file."""
    upstream_samples: NotRequired[list[ConfigSamples]]
    """The samples of an imported cache. An import adds this key in memory, and no run stores it."""
    overruled: NotRequired[Overruled]
    """The run's own recommendation, if a later decision replaced it. No run stores this key."""
