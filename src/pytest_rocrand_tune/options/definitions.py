"""Defines the command-line options. Each is also an ini key, with underscores for the dashes."""

from collections.abc import Callable
from dataclasses import dataclass

from ..model.arch import parse_targets
from . import values


@dataclass(frozen=True)
class Option:
    """One command-line option and its ini key."""

    flag: str
    help: str
    metavar: str | None = None
    parse: Callable[[str], object] | None = None  # This is None if it takes no value.
    repeatable: bool = False

    @property
    def key(self) -> str:
        """Return the option's ini key."""
        return self.flag.removeprefix("--").replace("-", "_")

    @property
    def field(self) -> str:
        """Return the name of the option's field in Settings."""
        return "poisson_lambda" if self.key == "tune_lambda" else self.key.removeprefix("tune_")


MODES = (
    Option(
        "--tune",
        "find the fastest valid launch config for each generator, and write config headers",
    ),
    Option(
        "--validate-only",
        "check each generator's output at its current config, or at the configs that "
        "--tune-threads and --tune-blocks name",
    ),
    Option(
        "--compile-only",
        "compile every variant for --arch without running it, which needs no GPU; with "
        "--compare-to, compare the machine code",
    ),
    Option(
        "--compare-to",
        "compare output and speed with a base: a git revision, another rocRAND tree, another copy "
        "of the bundled kernels, or a built library",
        "REV|PATH",
        values.not_empty,
    ),
)

OPTIONS = (
    Option(
        "--arch",
        "the architecture to run on, such as gfx942, sm_90 or cpu; --compile-only accepts a list "
        "(default: the GPU that is found)",
        "ARCH",
        parse_targets,
    ),
    Option(
        "--rocrand-src",
        "the rocRAND or rocm-libraries source tree to use (default: $ROCRAND_SRC, or the tree that "
        "contains the working folder; without either, the bundled kernels are used)",
        "DIR",
        values.path,
    ),
    Option(
        "--rocrand-lib",
        "use a built librocrand.so, or the install prefix that holds it, instead of a source tree",
        "PATH",
        values.path,
    ),
    Option(
        "--tune-compiler",
        "the compiler for the kernels (default: one that is found for the architecture)",
        "PATH",
        str,
    ),
    Option(
        "--tune-base-compiler",
        "the compiler for the base of --compare-to (default: the same as for the change)",
        "PATH",
        str,
    ),
    Option(
        "--tune-emulate",
        "emulate the AMD GPU that --arch names on the CPU; this checks output and times nothing",
    ),
    Option(
        "--tune-kernels",
        "use an edited copy of this package's kernels/ folder",
        "DIR",
        values.path,
    ),
    Option(
        "--tune-output",
        "the folder for results, headers and reports (default: tune-output)",
        "DIR",
        values.path,
    ),
    Option(
        "--tune-existing",
        "the folder of config headers to read current configs from and to merge new ones into "
        "(default: the tree's)",
        "DIR",
        values.path,
    ),
    Option("--tune-in-place", "also write the merged headers into the rocRAND tree"),
    Option(
        "--tune-threads",
        "the numbers of threads per block to try, such as 64,256",
        "LIST",
        values.threads,
    ),
    Option(
        "--tune-blocks",
        "the numbers of blocks to try, such as 512,4cu, where 4cu is four per compute unit",
        "LIST",
        values.blocks,
    ),
    Option(
        "--tune-param",
        "add a macro and its values to the search space, such as UNROLL=1,2,4; may be repeated",
        "NAME=LIST",
        values.parameter,
        repeatable=True,
    ),
    Option(
        "--tune-space",
        "the search space: wide, or upstream for that of rocRAND's own tuner (default: wide)",
        "NAME",
        values.one_of("wide", "upstream"),
    ),
    Option("--tune-ignore-limits", "also try configs outside a generator's known limits"),
    Option(
        "--tune-size",
        "the output sizes of one call, in bytes (default: 1MiB,16MiB,128MiB; on cpu 64KiB,1MiB)",
        "LIST",
        values.sizes,
    ),
    Option(
        "--tune-weight",
        "weight a type, a distribution, a case or a size in the score, such as float=2 or 1MiB=0; "
        "may be repeated",
        "NAME=W",
        values.weight,
        repeatable=True,
    ),
    Option(
        "--tune-lambda",
        "the lambda at which the Poisson distribution is timed (default: 10)",
        "L",
        values.poisson_lambda,
    ),
    Option(
        "--tune-effort",
        "how many configs to try and how often to time them: quick, normal or full "
        "(default: normal)",
        "NAME",
        values.one_of("quick", "normal", "full"),
    ),
    Option(
        "--tune-strategy",
        "the search strategy of Kernel Tuner to use, such as dual_annealing (default: exhaustive)",
        "NAME",
        str.lower,
    ),
    Option(
        "--tune-max-fevals",
        "measure at most this many configs for each generator",
        "N",
        values.integer(1, 10**9),
    ),
    Option(
        "--tune-seed",
        "the random seed for the search and the checks (default: 0)",
        "N",
        values.integer(0, 2**64 - 1),
    ),
    Option(
        "--tune-allow-change",
        "the generators, types or distributions whose output may differ from the base or from the "
        "known answers",
        "NAMES",
        values.names,
    ),
    Option(
        "--tune-fail-slower",
        "with --compare-to, fail an item that is slower than the base by more than this "
        "(default: 3)",
        "PERCENT",
        values.number(0, "%"),
    ),
    Option(
        "--tune-strict",
        "with --compare-to, exit with status 1 if any part of the change was not covered",
    ),
    Option("--tune-quasi", "add rocRAND's Sobol generators to --validate-only or --compile-only"),
    Option(
        "--exclude-default-config",
        "do not add the current config or the default config to the search space",
    ),
    Option(
        "--tune-replay",
        "run the search on the stored results in this folder instead of on a device",
        "DIR",
        values.path,
    ),
    Option(
        "--tune-device",
        "the index of the GPU to use (default: the first)",
        "N",
        values.integer(0, 4095),
    ),
    Option(
        "--tune-timeout",
        "the time limit for one step of checking or timing a variant (default: 60; on cpu 600)",
        "SECONDS",
        values.number(0.001, "s"),
    ),
    Option(
        "--tune-build-timeout",
        "the time limit for one run of the compiler (default: 1800)",
        "SECONDS",
        values.number(0.001, "s"),
    ),
    Option("--tune-fresh", "discard an interrupted run instead of resuming it"),
    Option(
        "--tune-max-regression",
        "do not recommend a config that slows any one case by more than this (default: 3)",
        "PERCENT",
        values.number(0, "%"),
    ),
    Option(
        "--min-gpu-temp",
        "warm the GPU to this temperature before timing (default: no minimum)",
        "CELSIUS",
        values.number(0),
    ),
    Option(
        "--max-gpu-temp",
        "let the GPU cool to this temperature before timing (default: 85)",
        "CELSIUS",
        values.number(0),
    ),
    Option(
        "--max-warming-secs",
        "stop warming the GPU after this long, and time anyway (default: 60)",
        "SECONDS",
        values.number(0, "s"),
    ),
    Option(
        "--max-cooling-secs",
        "stop waiting for the GPU to cool after this long, and time anyway (default: 60)",
        "SECONDS",
        values.number(0, "s"),
    ),
)
