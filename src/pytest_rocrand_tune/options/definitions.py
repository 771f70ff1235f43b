"""The options, as data. Each is also an ini key, with underscores for its dashes."""

from collections.abc import Callable
from dataclasses import dataclass

from ..model.arch import parse_targets
from . import values


@dataclass(frozen=True)
class Option:
    flag: str
    help: str
    metavar: str | None = None
    parse: Callable[[str], object] | None = None  # None for a switch
    repeatable: bool = False

    @property
    def key(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")

    @property
    def field(self) -> str:
        """Its name in Settings."""
        return "poisson_lambda" if self.key == "tune_lambda" else self.key.removeprefix("tune_")


MODES = (
    Option("--tune", "validate, time and choose a config for each generator, and write headers"),
    Option("--validate-only", "build and validate the incumbent config, or the named ones"),
    Option(
        "--compile-only",
        "build every variant for --arch, or with --compare-to compare machine code; needs no GPU",
    ),
    Option(
        "--compare-to",
        "compare output and speed with a git revision, another tree or copy of the kernels, or a "
        "built library",
        "REV|PATH",
        values.not_empty,
    ),
)

OPTIONS = (
    Option(
        "--arch",
        "such as gfx942, sm_90 or cpu (default: the GPU found); --compile-only takes a list",
        "ARCH",
        parse_targets,
    ),
    Option(
        "--rocrand-src",
        "a rocRAND or rocm-libraries tree (default: $ROCRAND_SRC, else the tree around the "
        "working folder, else the bundled kernels are used)",
        "DIR",
        values.path,
    ),
    Option(
        "--rocrand-lib",
        "a built librocrand.so, or the prefix that holds it, in the place of a tree",
        "PATH",
        values.path,
    ),
    Option("--tune-compiler", "the compiler (default: found for the platform)", "PATH", str),
    Option(
        "--tune-base-compiler",
        "the compiler for the base of --compare-to (default: the same as for the change)",
        "PATH",
        str,
    ),
    Option("--tune-emulate", "run the device code for --arch=gfx... on the CPU; nothing is timed"),
    Option("--tune-kernels", "an edited copy of the package's kernels/", "DIR", values.path),
    Option("--tune-output", "where to write (default: tune-output)", "DIR", values.path),
    Option(
        "--tune-existing",
        "headers to take incumbents from and to merge into (default: the tree's)",
        "DIR",
        values.path,
    ),
    Option("--tune-in-place", "also write the merged headers into the rocRAND tree"),
    Option("--tune-threads", "threads per block, such as 64,256", "LIST", values.threads),
    Option(
        "--tune-blocks",
        "blocks, such as 512,4cu; 4cu is four times the compute units",
        "LIST",
        values.blocks,
    ),
    Option(
        "--tune-param",
        "a macro and its values, to add to the space; may be repeated",
        "NAME=LIST",
        values.parameter,
        repeatable=True,
    ),
    Option(
        "--tune-space", "wide (the default) or upstream", "NAME", values.one_of("wide", "upstream")
    ),
    Option("--tune-ignore-limits", "also try configs outside a generator's known limits"),
    Option(
        "--tune-size",
        "bytes per call (default: 1MiB,16MiB,128MiB; on cpu 64KiB,1MiB)",
        "LIST",
        values.sizes,
    ),
    Option(
        "--tune-weight",
        "the weight in the score of a type, a distribution, a case or a size; may be repeated",
        "NAME=W",
        values.weight,
        repeatable=True,
    ),
    Option("--tune-lambda", "Poisson's timed lambda (default: 10)", "L", values.poisson_lambda),
    Option(
        "--tune-effort",
        "quick, normal (the default) or full: a preset of space and repeats",
        "NAME",
        values.one_of("quick", "normal", "full"),
    ),
    Option("--tune-strategy", "one of Kernel Tuner's (default: exhaustive)", "NAME", str.lower),
    Option(
        "--tune-max-fevals",
        "the most configs that a generator's search may measure",
        "N",
        values.integer(1, 10**9),
    ),
    Option(
        "--tune-seed",
        "seeds the search and the checks (default: 0)",
        "N",
        values.integer(0, 2**64 - 1),
    ),
    Option(
        "--tune-allow-change",
        "generators, types or distributions whose output is meant to differ from the base or "
        "the known answers",
        "NAMES",
        values.names,
    ),
    Option(
        "--tune-fail-slower",
        "the slowdown against the base at which an item fails (default: 3)",
        "PERCENT",
        values.number(0, "%"),
    ),
    Option("--tune-quasi", "add rocRAND's Sobol generators to --validate-only or --compile-only"),
    Option("--exclude-default-config", "do not add the incumbent or the default to the space"),
    Option("--tune-replay", "search stored results instead of a device", "DIR", values.path),
    Option("--tune-device", "the GPU's index (default: the first)", "N", values.integer(0, 4095)),
    Option(
        "--tune-timeout",
        "how long one step of a variant may run (default: 60, on cpu 600)",
        "SECONDS",
        values.number(0.001, "s"),
    ),
    Option(
        "--tune-build-timeout",
        "how long one compiler may run (default: 1800)",
        "SECONDS",
        values.number(0.001, "s"),
    ),
    Option("--tune-fresh", "drop an interrupted run instead of resuming it"),
    Option(
        "--tune-max-regression",
        "the largest slowdown of one case that a choice may bring (default: 3)",
        "PERCENT",
        values.number(0, "%"),
    ),
    Option("--min-gpu-temp", "warm the GPU to this (default: none)", "CELSIUS", values.number(0)),
    Option("--max-gpu-temp", "let it cool to this (default: 85)", "CELSIUS", values.number(0)),
    Option("--max-warming-secs", "then go on (default: 60)", "SECONDS", values.number(0, "s")),
    Option("--max-cooling-secs", "then go on (default: 60)", "SECONDS", values.number(0, "s")),
)
