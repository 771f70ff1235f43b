"""Run a test's own C++ before each call of a bundled generator.

The code goes into a small library that the kernels load, so all such tests share one set of builds.
"""

import os
import subprocess

from .runs import FILL, changed_kernels, plant

# A test's code is the body of this function. If it returns true, the generator skips the call.
_SIGNATURE = """bool skips_call(
    unsigned blocks, bool blocks_are_fixed, unsigned vectors_per_thread,
    size_t value_bytes, size_t count, size_t bytes, double lambda)"""

_LOADER = f"""#pragma once
#include <dlfcn.h>
#include <cstdlib>
#if TUNE_THREADS == 8
#error this variant is broken
#elif TUNE_THREADS == 16
#define tune_create renamed
#endif
#if defined(TUNE_BLOCKS)
#define BLOCKS_ARE_FIXED true
#else
#define BLOCKS_ARE_FIXED false
#endif
{_SIGNATURE};
static const auto hook =
    (decltype(&skips_call))dlsym(dlopen(std::getenv("HOOK"), RTLD_NOW), "skips_call");
static double last_lambda;
"""
_CALL = """if (hook(blocks_, BLOCKS_ARE_FIXED, VECTORS_PER_THREAD,
    sizeof(T), count, count * sizeof(T), last_lambda)) return;"""
_POISSON = "        if (lambda <= largest"
_HEADERS = ("signal.h", "stdio.h", "stdlib.h", "unistd.h")

SKIP = "return true;"


def before_each_call(folder, code, *headers):
    """Return the --tune-kernels option for kernels that run `code` before each call.

    `code` can use the parameters of _SIGNATURE and include `headers`. In these kernels, a variant
    of 8 threads does not compile, and one of 16 threads lacks a symbol.
    """
    option = changed_kernels(folder)
    for old, new in {
        "#pragma once\n": _LOADER,
        FILL: f"{_CALL}\n{FILL}",
        _POISSON: f"last_lambda = lambda;\n{_POISSON}",
    }.items():
        plant(folder / "my kernels/bundled", "generator.hpp", old, new)

    library = folder / "hook.so"
    includes = "".join(f"#include <{name}>\n" for name in (*_HEADERS, *headers))
    source = f'{includes}extern "C" {_SIGNATURE} {{\n{code}\nreturn false;\n}}\n'
    command = ["g++", "-x", "c++", "-shared", "-fPIC", "-o", library, "-"]
    subprocess.run(command, input=source, text=True, check=True)
    os.environ["HOOK"] = str(library)  # The `workplace` fixture restores the environment.
    return option


def delay(microseconds):
    """Return code that sleeps in each call of SMALL's size, to give configs a known ranking."""
    return f"if (bytes == 65536) usleep({microseconds});"
