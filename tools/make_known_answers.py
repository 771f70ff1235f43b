"""Write tests/kernels/bundled/known_answers.txt from independent implementations.

This needs nvcc, Debian's libgsl-dev and librandom123-doc, and numpy and randomgen from PyPI. It
only reads files from the wheels nvidia-curand and aesara, so `pip install --no-deps --target` is
enough for those.
"""

import argparse
import ctypes
import ctypes.util
import gzip
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import randomgen

TOOLS = Path(__file__).parent
RANDOM123_VECTORS = Path("/usr/share/doc/librandom123-dev/tests/kat_vectors.gz")
# Each entry has Random123's name, randomgen's class, the words in a block, and their bits.
CIPHERS = {
    "philox4_32_10": ("philox4x32 10", randomgen.Philox, 4, 32),
    "threefry2_32_20": ("threefry2x32 20", randomgen.ThreeFry, 2, 32),
    "threefry2_64_20": ("threefry2x64 20", randomgen.ThreeFry, 2, 64),
    "threefry4_32_20": ("threefry4x32 20", randomgen.ThreeFry, 4, 32),
    "threefry4_64_20": ("threefry4x64 20", randomgen.ThreeFry, 4, 64),
}
PREAMBLE = """\
# Known answers from independent implementations. Written by tools/make_known_answers.py.
#
#   cipher GENERATOR COUNTER... KEY... OUTPUT...
#   stream GENERATOR SEED STREAM POSITION WORD...
#
# Words are hexadecimal. A counter-based generator has the one stream 0.
"""


def stream_line(name: str, seed: int, stream: int, position: int, words: Iterable[int]) -> str:
    return f"stream {name} {seed} {stream} {position} " + " ".join(f"{w:08x}" for w in words)


def from_random123() -> Iterator[str]:
    """Yield the ciphers' published test vectors."""
    for line in gzip.decompress(RANDOM123_VECTORS.read_bytes()).decode().splitlines():
        for name, (random123_name, *_) in CIPHERS.items():
            if line.startswith(random123_name):
                yield " ".join(["cipher", name, *line.split()[2:]])


def from_randomgen() -> Iterator[str]:
    """Yield the counter-based generators' output at low and high counters."""
    seed = 0x0123456789ABCDEF
    for name, (_, cipher, number, width) in CIPHERS.items():
        for counter in (0, 2**32 - 1, 2**61):
            # randomgen increments its counter before it encrypts.
            previous = (counter - 1) % 2 ** (number * width)
            words = cipher(key=seed, counter=previous, number=number, width=width).random_raw(8)
            yield stream_line(name, seed, 0, counter * number, words)


def from_numpy() -> Iterator[str]:
    """Yield the output of some MT19937 streams, which are 2^128 steps apart."""
    seed = 5489
    twister = np.random.MT19937()
    twister.state = np.random.RandomState(seed).get_state(legacy=False)
    for stream in range(14):
        if stream in (0, 1, 13):
            copy = np.random.MT19937()
            copy.state = twister.state
            words = copy.random_raw(10_000)
            yield stream_line("mt19937", seed, stream, 0, words[:4])
            yield stream_line("mt19937", seed, stream, 9996, words[9996:])
        # A jump leaves the state as a ring that starts at `pos`; drawing expects it to start at 0.
        ring = twister.jumped().state["state"]
        state = {"key": np.roll(ring["key"], -ring["pos"]), "pos": 624}
        twister.state = {"bit_generator": "MT19937", "state": state}


def from_gsl() -> Iterator[str]:
    """Yield the output of some LFSR113 streams."""
    gsl = ctypes.CDLL(ctypes.util.find_library("gsl"))
    gsl.gsl_rng_alloc.restype = gsl.gsl_rng_state.restype = ctypes.c_void_p
    gsl.gsl_rng_get.restype = ctypes.c_ulong
    rng = ctypes.c_void_p(gsl.gsl_rng_alloc(ctypes.c_void_p.in_dll(gsl, "gsl_rng_taus113")))
    state = (ctypes.c_ulong * 4).from_address(gsl.gsl_rng_state(rng))

    def load(bits: Iterable[int]) -> None:
        state[:] = np.packbits(np.array(bits, np.uint8)).view(np.uint32).tolist()

    def bits_of(words: Iterable[int]) -> np.ndarray:
        return np.unpackbits(np.array(words, np.uint32).view(np.uint8)).astype(int)

    # GSL cannot jump. One step from each unit state gives a matrix, whose powers are the jumps.
    step = np.identity(128, int)
    for row in step:
        load(row)
        gsl.gsl_rng_get(rng)
        row[:] = bits_of(state[:])
    for stream in (0, 1, 255):
        bits = bits_of([987654321] * 4)
        power = step
        distance = stream * 0x9E3779B97F4A7C15 << 16
        while distance:
            if distance & 1:
                bits = bits @ power % 2
            power = power @ power % 2
            distance >>= 1
        load(bits)
        words = [gsl.gsl_rng_get(rng) for _ in range(2004)]
        yield stream_line("lfsr113", 0, stream, 0, words[:4])
        yield stream_line("lfsr113", 0, stream, 2000, words[2000:])


def from_aesara(wheels: Path) -> Iterator[str]:
    """Yield the first words of some MRG31k3p streams. Five 31-bit draws make four words."""
    samples = np.loadtxt(wheels / "aesara/sandbox/samples_MRG31k3p_12_7_5.txt")
    for stream, values in enumerate(samples.reshape(12, 7, 5)[0]):
        *draws, spare = (round(value * 2**31) for value in values)
        words = [draw << 1 | spare >> 30 - i & 1 for i, draw in enumerate(draws)]
        yield stream_line("mrg31k3p", 0, stream, 0, words)


def from_curand(wheels: Path, mtgp32: Path) -> list[str]:
    """Build and run curand_answers.cpp, which covers XORWOW, MRG32k3a and MTGP32."""
    include = next(wheels.glob("nvidia/*/include/curand_kernel.h")).parent
    with tempfile.TemporaryDirectory() as folder:
        sets = mtgp32.read_text().partition("= {")[2].partition("};")[0]
        Path(folder, "parameter_sets.inc").write_text(sets)
        source = TOOLS / "curand_answers.cpp"
        program = Path(folder, "answers")
        subprocess.run(["nvcc", f"-I{include},{folder}", source, "-o", program], check=True)
        return subprocess.check_output([program], text=True).splitlines()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="where nvidia-curand and aesara are installed")
    parser.add_argument("mtgp32", type=Path, help="the table that make_kernel_tables.py reads")
    arguments = parser.parse_args()
    wheels = arguments.wheels
    sections = {
        "The vectors of Random123, by D. E. Shaw Research": from_random123(),
        "randomgen": from_randomgen(),
        "NumPy": from_numpy(),
        "GSL's taus113": from_gsl(),
        "Aesara's reference samples, five draws to four words": from_aesara(wheels),
        "cuRAND's device functions": from_curand(wheels, arguments.mtgp32),
    }
    body = "".join(
        f"\n# {source}\n" + "\n".join(lines) + "\n" for source, lines in sections.items()
    )
    (TOOLS.parent / "tests/kernels/bundled/known_answers.txt").write_text(PREAMBLE + body)


if __name__ == "__main__":
    main()
