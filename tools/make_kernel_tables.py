"""Write the headers in kernels/bundled/tables.

The approximations and the characteristic polynomials are computed here. MTGP32's parameter sets
are read from a copy of its authors' table, such as rocrand_mtgp32_11213.h of librocrand-dev.
"""

import argparse
import math
import random
import re
import textwrap
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from pathlib import Path

TABLES = Path(__file__).parents[1] / "kernels" / "bundled" / "tables"
PI = Fraction("3.14159265358979323846264338327950288")
LN_2 = Fraction("0.69314718055994530941723212145817657")
WORD_MASK = 0xFFFFFFFF


def write_header(name: str, comment: str, body: str) -> None:
    (TABLES / name).write_text(
        f"{comment}\n// Written by tools/make_kernel_tables.py.\n#pragma once\n\n"
        '#include "../grid.hpp"\n\n'
        f"namespace tune::bundled {{\n\n{body}\n}}  // namespace tune::bundled\n"
    )


def economise(series: list[Fraction], low: Fraction, high: Fraction, degree: int) -> list[Fraction]:
    """Reduce a power series to `degree`, by subtracting Chebyshev polynomials on [low, high].

    A polynomial is the list of its coefficients, with the constant term first.
    """
    # The line shift + slope * x maps [low, high] onto [-1, 1].
    shift = -(high + low) / (high - low)
    slope = 2 / (high - low)
    zero = Fraction(0)
    chebyshev = [[Fraction(1)], [shift, slope]]
    while len(chebyshev) < len(series):
        older, last = chebyshev[-2:]
        terms = zip([*last, zero], [zero, *last], [*older, zero, zero], strict=True)
        chebyshev.append([2 * (shift * a + slope * b) - c for a, b, c in terms])
    while len(series) > degree + 1:
        top = chebyshev[len(series) - 1]
        series = [a - b * series[-1] / top[-1] for a, b in zip(series, top, strict=True)][:-1]
    return series


def approximation(
    name: str,
    meaning: str,
    c_type: str,
    term: Callable[[int], Fraction],
    interval: tuple[str, str],
    degree: int,
) -> str:
    """Return the C++ table of a polynomial that approximates a function on `interval`.

    `term(n)` is the coefficient of x^n in the function's power series.
    """
    low, high = map(Fraction, interval)
    coefficients = economise([term(n) for n in range(40)], low, high, degree)
    literal = "{:.8e}f" if c_type == "float" else "{:.16e}"
    literals = ", ".join(literal.format(float(c)) for c in coefficients)
    lines = textwrap.indent(textwrap.fill(literals, 94), " " * 4)
    return (
        f"// {meaning}, for x in [{interval[0]}, {interval[1]}].\n"
        f"TUNE_TABLE {c_type} {name}[] = {{\n{lines}}};\n"
    )


def write_approximations() -> None:
    functions = [
        approximation(
            "log1p_ratio",
            "-2 ln(1 + x) / x",
            "float",
            lambda n: Fraction(-2 * (-1) ** n, n + 1),
            ("-0.293", "0.4143"),
            8,
        ),
        approximation(
            "atanh_ratio",
            "-4 atanh(s) / s with x = s^2",
            "double",
            lambda n: Fraction(-4, 2 * n + 1),
            ("0", "0.0295"),
            7,
        ),
        approximation(
            "cos_pi",
            "cos(pi t) with x = t^2",
            "double",
            lambda n: (-(PI**2)) ** n / math.factorial(2 * n),
            ("0", "0.25"),
            8,
        ),
        approximation(
            "sin_pi_ratio",
            "sin(pi t) / t with x = t^2",
            "double",
            lambda n: PI * (-(PI**2)) ** n / math.factorial(2 * n + 1),
            ("0", "0.25"),
            8,
        ),
        approximation(
            "two_to",
            "2^x",
            "double",
            lambda n: LN_2**n / math.factorial(n),
            ("-0.5", "0.5"),
            11,
        ),
    ]
    comment = "// Chebyshev approximations, as accurate as their types; the constant term is first."
    write_header("approximations.hpp", comment, "\n".join(functions))


def xorshift_words() -> Iterator[int]:
    """Yield the output of XORWOW's linear part, without the Weyl sequence."""
    x = [123456789, 362436069, 521288629, 88675123, 5783321]
    while True:
        t = x[0] ^ x[0] >> 2
        x = [*x[1:], (x[4] ^ x[4] << 4 ^ t ^ t << 1) & WORD_MASK]
        yield x[4]


def lfsr113_words() -> Iterator[int]:
    """Yield the output of LFSR113."""
    registers = ((31, 6, 18), (29, 2, 2), (28, 13, 7), (25, 3, 13))
    z = [987654321] * 4
    while True:
        z = [
            (w >> 32 - k << 32 - k + s ^ ((w << q ^ w) & WORD_MASK) >> k - s) & WORD_MASK
            for w, (k, q, s) in zip(z, registers, strict=True)
        ]
        yield z[0] ^ z[1] ^ z[2] ^ z[3]


def mt19937_words() -> Iterator[int]:
    """Yield the output of MT19937, which is the generator behind Python's `random`."""
    twister = random.Random(1)
    while True:
        yield twister.getrandbits(32)


def characteristic_exponents(words: Iterator[int], degree: int) -> list[int]:
    """Return the exponents of a generator's characteristic polynomial, apart from the highest.

    This is the Berlekamp-Massey algorithm on the words' top bits. A polynomial over GF(2) is stored
    as the bits of an integer.
    """
    current = previous = 1  # These are the recurrence, and the one before it last grew.
    length = 0
    gap = 1  # This many bits have passed since the recurrence last grew.
    history = 0
    for count, word in enumerate(islice(words, 2 * degree)):
        history = history << 1 | word >> 31
        if (current & history).bit_count() % 2:
            corrected = current ^ previous << gap
            if 2 * length <= count:
                previous, length, gap = current, count + 1 - length, 0
            current = corrected
        gap += 1
    if length != degree:
        raise ValueError(f"found a recurrence of degree {length}, not {degree}")
    return [degree - i for i in range(1, degree + 1) if current >> i & 1]


def write_characteristic() -> None:
    structs = []
    for name, words, degree in (
        ("Lfsr113", lfsr113_words(), 113),
        ("Xorwow", xorshift_words(), 160),
        ("Mt19937", mt19937_words(), 19937),
    ):
        exponents = ", ".join(map(str, characteristic_exponents(words, degree)))
        lines = textwrap.indent(textwrap.fill(exponents, 90), " " * 8)
        structs.append(
            f"struct {name}Polynomial {{\n    static constexpr u32 degree = {degree};\n"
            f"    static constexpr u32 exponents[] = {{\n{lines}}};\n}};\n"
        )
    comment = "// The characteristic polynomials of one step, as the exponents of their terms."
    write_header("characteristic.hpp", comment, "\n".join(structs))


def write_mtgp32(source: Path) -> None:
    """Write MTGP32's parameter sets from the authors' table, in the form that mtgp32.hpp reads."""
    rows: list[str] = []
    pattern = r"11213,\s*(\d+),\s*(\d+),\s*(\d+),(.*?)\{0x"
    for position, *shifts, rest in re.findall(pattern, source.read_text(), re.DOTALL):
        words = re.findall(r"UINT32_C\((\w+)\)", rest)
        if shifts != ["13", "4"] or words[48] != "0xfff80000" or not 1 <= int(position) <= 95:
            raise ValueError(f"set {len(rows)} breaks an assumption of mtgp32.hpp")
        # Each table of 16 is linear in its index, so four rows determine it.
        recursion, tempering = (", ".join(words[at + i] for i in (1, 2, 4, 8)) for at in (0, 16))
        rows.append(f"    {{{position:>2}, {{{recursion}}},\n         {{{tempering}}}}},\n")
    comment = (
        "// The parameter sets of MTGP32 for the exponent 11213, by Mutsuo Saito and Makoto\n"
        "// Matsumoto. Their copyright and licence are in mtgp32_11213.LICENSE."
    )
    body = (
        "struct Mtgp32Parameters {\n    u32 position;\n"
        "    u32 recursion[4], tempering[4];  // the rows of two matrices over GF(2)\n};\n\n"
        f"inline constexpr Mtgp32Parameters mtgp32_parameters[] = {{\n{''.join(rows)}}};\n"
    )
    write_header("mtgp32_11213.hpp", comment, body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--mtgp32", type=Path, help="the authors' table; without it, the existing one is kept"
    )
    arguments = parser.parse_args()
    write_approximations()
    write_characteristic()
    if arguments.mtgp32:
        write_mtgp32(arguments.mtgp32)


if __name__ == "__main__":
    main()
