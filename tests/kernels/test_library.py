"""The bundled kernels work as a header-only library, with one include, one -I and no macros."""

import subprocess
from pathlib import Path

import pytest

from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.platforms.discovery import survey
from pytest_rocrand_tune.platforms.toolchain import find_hip_compiler, find_toolchain
from pytest_rocrand_tune.subjects.bundled import GENERATORS

EXAMPLE = Path(__file__).parents[2] / "examples/use_kernels/normals.cpp"
CLASSES = {
    name: generator.code.name.replace("bundled::", "") for name, generator in GENERATORS.items()
}

PROGRAM = """
#include <cstdio>
#include <rocrand_tune.hpp>

template <class Generator>
void show(const char* name) {
    Generator generator(5489);
    tune::DeviceArray<std::uint32_t> words(4);
    generator.uniform(words.data(), words.size());
    const unsigned first = tune::to_host(words)[0];
    std::printf("%%s %%u %%u %%u\\n", name, generator.threads(), generator.blocks(), first);
}

int in_another_file(tune::Xorwow&);

int main() {
    %s
    tune::Xorwow generator(1);
    try {
        tune::Mtgp32 refused(1, 4);
    } catch (const std::invalid_argument&) {
        return in_another_file(generator);
    }
    return 1;
}
"""
OTHER_FILE = """
#include <rocrand_tune.hpp>

int in_another_file(tune::Xorwow& generator) {
    tune::DeviceArray<unsigned> counts(1);
    generator.poisson(counts.data(), 1, 1e6);
    return tune::to_host(counts)[0] / 10000 < 99;
}
"""
CHOICES = """
{"mt19937", "ARCH", 96, 3, VECTORS_PER_THREAD},
{"xorwow", "ARCH", 64, 5, 4},
{"xorwow", "gfx0", 32, 7, 1},
"""


def compiler_for(arch):
    """Return the command of the example's README. For AMD, call clang as hipcc would."""
    if arch == "cpu":
        return ["g++", "-Wall", "-Wextra", "-Werror"]
    if arch.startswith("sm_"):
        return [find_toolchain(arch).compiler, "-x", "cu", f"-arch={arch}", "-Werror=all-warnings"]
    hip = find_hip_compiler()
    return [
        hip.compiler,
        "-x",
        "hip",
        *hip.flags,
        f"--offload-arch={arch}",
        "-std=c++17",
        "-O2",
        *hip.link_flags,
    ]


def build(arch, folder, *sources):
    command = [*compiler_for(arch), f"-I{packaged_kernels()}", f"-I{folder}", *sources]
    completed = subprocess.run([*command, "-o", folder / "program"], capture_output=True, text=True)
    assert completed.returncode == 0, completed.stderr
    return folder / "program"


@pytest.mark.parametrize("on_gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_each_generator_takes_its_devices_tuned_config_or_else_its_default(tmp_path, on_gpu):
    arch = survey().devices[0].arch if on_gpu else "cpu"
    calls = "".join(f'show<{cpp_class}>("{name}");' for name, cpp_class in CLASSES.items())
    (tmp_path / "main.cpp").write_text(PROGRAM % calls)
    (tmp_path / "other.cpp").write_text(OTHER_FILE)
    (tmp_path / "rocrand_tune_choices.hpp").write_text(CHOICES.replace("ARCH", arch))
    program = build(arch, tmp_path, tmp_path / "main.cpp", tmp_path / "other.cpp")
    lines = map(str.split, subprocess.check_output(program, text=True).splitlines())
    seen = {name: tuple(map(int, numbers)) for name, *numbers in lines}

    configs = {name: (threads, blocks) for name, (threads, blocks, _) in seen.items()}
    first_words = {name: word for name, (_, _, word) in seen.items()}
    defaults = {
        name: (generator.default.threads, generator.default.blocks)
        for name, generator in GENERATORS.items()
    }
    assert configs == defaults | {"mt19937": (96, 3), "xorwow": (64, 5)}
    # The reference code gives this word for its default seed.
    assert first_words["mt19937"] == 3499211612
    assert len(set(first_words.values())) == len(GENERATORS)


MOVES_AND_EDGES = """
#include <cassert>
#include <rocrand_tune.hpp>

template <class Error, class Action>
bool throws(Action action) {
    try {
        action();
    } catch (const Error&) {
        return true;
    }
    return false;
}

template <class Generator>
std::vector<unsigned> next(Generator& generator) {
    tune::DeviceArray<unsigned> words(8);
    generator.uniform(words.data(), words.size());
    return tune::to_host(words);
}

template <class Generator>
void move() {
    Generator unmoved(7), first(7);
    assert(next(first) == next(unmoved));
    std::vector<Generator> many;
    many.push_back(std::move(first));
    many.emplace_back(8);
    assert(next(many[0]) == next(unmoved));
    many[1] = std::move(many[0]);
    assert(next(many[1]) == next(unmoved));
    assert(throws<std::logic_error>([&] { next(first); }));
    assert(throws<std::logic_error>([&] { next(many[0]); }));
}

int main() {
    %s
    assert(tune::to_host(tune::DeviceArray<float>(0)).empty());
    assert(throws<std::length_error>([] { tune::DeviceArray<double>((1ull << 61) + 1); }));
    assert(tune::allocated_bytes == 0);
}
"""


@pytest.mark.slow
def test_generators_move_and_arrays_of_no_or_too_many_values_are_safe(tmp_path):
    """This covers one generator of each kind: stored states, counters, and the two twisters."""
    calls = "".join(
        f"move<tune::{cpp_class}>();" for cpp_class in ("Xorwow", "Philox4x32", "Mt19937", "Mtgp32")
    )
    (tmp_path / "main.cpp").write_text(MOVES_AND_EDGES % calls)
    # Use few blocks, because seeding many is slow under the sanitizers.
    rows = (f'{{"{name}", "cpu", 64, 2, 2}},\n' for name in GENERATORS)
    (tmp_path / "rocrand_tune_choices.hpp").write_text("".join(rows))
    flags = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    program = build("cpu", tmp_path, *flags, tmp_path / "main.cpp")
    completed = subprocess.run(program, capture_output=True, text=True)
    assert (completed.returncode, completed.stderr) == (0, "")


def test_uniform_bools_do_not_compile(tmp_path):
    code = "#include <rocrand_tune.hpp>\nvoid f(tune::Xorwow& g, bool* x) { g.uniform(x, 1); }"
    command = ["g++", "-fsyntax-only", f"-I{packaged_kernels()}", "-x", "c++", "-"]
    completed = subprocess.run(command, input=code, capture_output=True, text=True)
    assert "static assertion failed: a uniform is an unsigned integer" in completed.stderr


@pytest.mark.parametrize(
    "arch",
    [pytest.param("gfx942", marks=pytest.mark.amd), pytest.param("sm_90", marks=pytest.mark.nvcc)],
)
def test_the_example_builds_for_a_gpu(tmp_path, arch):
    assert arch.encode() in build(arch, tmp_path, EXAMPLE).read_bytes()


@pytest.mark.gpu
def test_the_example_runs_on_a_gpu(tmp_path):
    program = build(survey().devices[0].arch, tmp_path, EXAMPLE)
    assert float(subprocess.check_output(program).split()[1].rstrip(b",")) == pytest.approx(
        10, abs=0.01
    )
