"""Loads a built library and prints what it says, as JSON.

    python probe.py LIBRARY [STAND_IN ARCH RNG_TYPE...]

It runs the user's code, so it gets a process of its own. rocRAND asks for its GPU's name only once,
so each architecture needs another. It imports nothing of ours, and so starts at once.
"""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

_DYNAMIC = 104
_VALUES = 2**20


def last_launch(
    library: ctypes.CDLL, stub: ctypes.CDLL, rng_type: int, *, is_dynamic: bool
) -> list[int] | None:
    """The kernel, threads and blocks of one call, or None if the library refuses a part of it."""
    generator, output = c_void_p(), (c_int * _VALUES)()
    if (
        library.rocrand_create_generator(byref(generator), rng_type)
        or (is_dynamic and library.rocrand_set_ordering(generator, _DYNAMIC))
        or library.rocrand_generate(generator, output, c_size_t(_VALUES))
    ):
        return None
    return list((c_uint64 * 3).in_dll(stub, "tune_last_launch"))


def main(path: str, stand_in_path: str = "", arch: str = "cpu", *rng_types: str) -> object:
    try:
        stub = ctypes.CDLL(stand_in_path) if stand_in_path else None
        library = ctypes.CDLL(path)
    except OSError as error:
        return {"error": str(error)}
    version, launches, name = c_int(), {}, arch.encode()
    library.rocrand_get_version(byref(version))
    if stub:
        c_char_p.in_dll(stub, "tune_arch_name").value = name
        for rng_type in rng_types:
            launches[rng_type] = [
                last_launch(library, stub, int(rng_type), is_dynamic=x) for x in (False, True)
            ]
    return {"version": version.value, "launches": launches}


if __name__ == "__main__":
    print(f"\n{json.dumps(main(*sys.argv[1:]))}", flush=True)
