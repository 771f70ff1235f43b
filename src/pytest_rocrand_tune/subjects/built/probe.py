"""Loads a built library and prints its version and its launch configs as JSON.

    python probe.py LIBRARY [STUB_RUNTIME ARCH RNG_TYPE...]

This runs the user's code, so it has its own process. rocRAND asks for its GPU's name only once, so
each architecture needs a new process. To start quickly, it imports nothing from this package.
"""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

_DYNAMIC_ORDERING = 104
_VALUE_COUNT = 2**20


def last_launch(
    library: ctypes.CDLL, stub: ctypes.CDLL, rng_type: int, *, is_dynamic: bool
) -> list[int] | None:
    """Return the kernel, threads and blocks of one generate call, or None if any step fails."""
    generator = c_void_p()
    output = (c_int * _VALUE_COUNT)()
    if (
        library.rocrand_create_generator(byref(generator), rng_type)
        or (is_dynamic and library.rocrand_set_ordering(generator, _DYNAMIC_ORDERING))
        or library.rocrand_generate(generator, output, c_size_t(_VALUE_COUNT))
    ):
        return None
    return list((c_uint64 * 3).in_dll(stub, "tune_last_launch"))


def main(path: str, stub_path: str = "", arch: str = "cpu", *rng_types: str) -> object:
    """Return the report. Each generator has a launch for the default and the dynamic ordering."""
    try:
        stub = ctypes.CDLL(stub_path) if stub_path else None
        library = ctypes.CDLL(path)
    except OSError as error:
        return {"error": str(error)}
    version = c_int()
    library.rocrand_get_version(byref(version))
    launches = {}
    if stub:
        name = arch.encode()  # The stub keeps a pointer to these bytes, so they must stay alive.
        c_char_p.in_dll(stub, "tune_arch_name").value = name
        for rng_type in rng_types:
            launches[rng_type] = [
                last_launch(library, stub, int(rng_type), is_dynamic=is_dynamic)
                for is_dynamic in (False, True)
            ]
    return {"version": version.value, "launches": launches}


if __name__ == "__main__":
    # The newline separates the report from anything that the library has printed.
    print(f"\n{json.dumps(main(*sys.argv[1:]))}", flush=True)
