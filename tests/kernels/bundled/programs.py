"""Build and run the C++ programs beside this file. On the CPU, they run under ASan and UBSan."""

import functools
import hashlib
import os
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from pytest_rocrand_tune.build.builder import parallel_builds
from pytest_rocrand_tune.files import locked, packaged_kernels
from pytest_rocrand_tune.model.workload import DISTRIBUTIONS, TYPES
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.discovery import survey
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.subjects.bundled import Bundled

HERE = Path(__file__).parent
PLATFORMS = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
DTYPES = {
    name: np.dtype({"half": "f2", "float": "f4", "double": "f8"}.get(name, name)) for name in TYPES
}
POISON = 0xA5

# Neither number is a power of two, and a block has fewer threads than either twister's state has
# words.
THREADS, BLOCKS = 96, 3

TWISTERS = ("mt19937", "mtgp32")
COUNTER_BASED = tuple(name for name in GENERATORS if GENERATORS[name].code.counter_words)

_SANITIZE = ("-O0", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
# The sanitized builds round to half in software, and the optimised builds must agree with them.
_SANITIZE += ("-U__F16C__",)


class RefusalError(Exception):
    """The generator threw a C++ exception."""


def known_answers(kind, generator):
    """Return the fields of one generator's "cipher" or "stream" lines in known_answers.txt."""
    lines = (line.split() for line in (HERE / "known_answers.txt").read_text().splitlines())
    answers = [line[2:] for line in lines if line[:2] == [kind, generator]]
    assert answers
    return answers


@functools.cache
def _toolchain(platform):
    return find_toolchain("cpu" if platform == "cpu" else survey().devices[0].arch)


def build(platform, text, sanitize=True):
    """Build a program once for all xdist workers, in the folder that the `platform` fixture set."""
    program = _folder / hashlib.sha256(repr((platform, text, sanitize)).encode()).hexdigest()[:16]
    with locked(program.with_suffix(".lock")):
        if not program.exists():
            _compile(platform, text, sanitize, program)
    return program


def _compile(platform, text, sanitize, program):
    toolchain, kernels = _toolchain(platform), packaged_kernels()
    source = program.with_suffix(".hip")
    source.write_text(text)
    includes = [HERE, kernels, *(kernels / name for name in toolchain.hip_includes)]
    command = [toolchain.compiler, *toolchain.flags, *(f"-I{folder}" for folder in includes)]
    if platform == "cpu":
        command += ["-Wall", "-Wextra", "-Werror", *(_SANITIZE if sanitize else ())]
    command += [
        source,
        "-o",
        program,
        *(name for name in toolchain.link_flags if name != "-shared"),
    ]
    completed = subprocess.run(command, capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr


def probe_source(generator, **macros):
    """Return the source of probe.hip for one generator, with these macros defined."""
    lines = [
        f"#define {name} {value}" for name, value in {"TUNE_THREADS": THREADS, **macros}.items()
    ]
    lines += Bundled(Settings()).candidates(generator, None).declaration(is_fixed=False)
    return "\n".join([*lines, '#include "probe.hip"', ""])


def build_together(platform, texts, *options):
    """Build several programs in parallel, so that later calls of `build` find them cached."""
    with ThreadPoolExecutor(parallel_builds()) as pool:
        list(pool.map(lambda text: build(platform, text, *options), texts))


class Program:
    """A running program that reads commands from its standard input."""

    def __init__(self, *command):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, *words):
        self._process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self._process.stdin.flush()
        return self._process.stdout

    def close(self):
        self._process.communicate(timeout=60)
        assert self._process.returncode == 0


class Algorithms(Program):
    """A running algorithms.hip."""

    def query(self, operation, generator, *numbers):
        reply = self.send(operation, generator, *(f"{number:x}" for number in numbers)).readline()
        assert reply, "the program died"
        return [int(word, 16) for word in reply.split()]


class Probe(Program):
    """A running probe.hip, which holds one generator at a time."""

    def _ask(self, *words):
        reply = self.send(*words)
        head = reply.read(8)
        assert head, "the program died"
        (length,) = struct.unpack("q", head)
        if length < 0:
            raise RefusalError(reply.read(-length).decode())
        return reply.read(length)

    def seed(self, seed=1, offset=0, blocks=BLOCKS):
        """Replace the generator with a new one, and return this probe."""
        self._ask("create", seed, offset, blocks)
        self.lane_bytes, self.round_bytes = struct.unpack("QQ", self._ask("layout"))
        return self

    def fill(self, count, kind="uint32", distribution="uniform", location=0, scale=1, shift=0):
        """Return `count` values, generated `shift` values into an aligned buffer."""
        codes = list(TYPES).index(kind), DISTRIBUTIONS.index(distribution)
        size = TYPES[kind]
        data = self._ask("fill", *codes, location, scale, count, count * size, shift * size)
        assert set(data[: shift * size]) <= {POISON}, "wrote before the buffer"
        return np.frombuffer(data[shift * size :], DTYPES[kind])


_folder = None
_running = {}


def probe_for(platform, generator):
    """Return a probe with THREADS threads. A module shares it, since it starts slowly on a GPU."""
    if (platform, generator) not in _running:
        if "PYTEST_XDIST_WORKER" not in os.environ:
            build_together(platform, map(probe_source, GENERATORS))
        _running[platform, generator] = Probe(build(platform, probe_source(generator)))
    return _running[platform, generator]


@pytest.fixture(name="platform", scope="module", params=PLATFORMS)
def platform_fixture(request, shared_cache):
    global _folder
    _folder = shared_cache / "programs"
    _folder.mkdir(exist_ok=True)
    yield request.param
    while _running:  # `close` checks the exit status, which reports any leak.
        _running.popitem()[1].close()
