"""Placeholders for symbols that a library refers to but that its checks should never need.

There are two kinds: HIP functions that the stub runtime lacks, and the parts of rocRAND that
belong to generators which were not selected. A call of a placeholder names the missing function and
ends the process. An error code would not do, since rocRAND turns it into a code that names nothing.
"""

import re
from collections.abc import Iterable

HIP_FUNCTIONS = r"_*hip[A-Z_]\w*"

_PREAMBLE = """\
extern "C" int dprintf(int, const char*, ...);

[[noreturn]] static void stop(const char* message) {
    dprintf(2, "%s\\n", message);
    __builtin_abort();
}

static void not_built() {
    stop("rocRAND used a generator of another type than the one that was requested");
}

struct Vtable {
    void (*entries[128])();
    constexpr Vtable() : entries() {
        for (auto& entry : entries) entry = not_built;
    }
};
"""
# Sobol's 64-bit direction vectors are the largest table. Zeros take no room in the file.
_TABLE_BYTES = 16 * 2**20


def placeholder_source(symbols: Iterable[str]) -> str:
    """Return C++ source that defines each of these mangled names."""
    lines = [_PREAMBLE]
    for number, symbol in enumerate(symbols):
        name, label = f"placeholder_{number}", f'__asm__("{symbol}")'
        if re.fullmatch(HIP_FUNCTIONS, symbol):
            message = f"{symbol} was called, but the stub HIP runtime does not implement it"
            lines.append(f'[[gnu::visibility("default")]] void {name}() {label};')
            lines.append(f'void {name}() {{ stop("{message}"); }}')
        elif symbol.startswith("_ZTV"):
            lines.append(f"Vtable {name} {label};")
        elif "generator" in symbol:
            lines += [f"void {name}() {label};", f"void {name}() {{ not_built(); }}"]
        else:
            lines.append(f"alignas(256) char {name}[{_TABLE_BYTES}] {label};")
    return "\n".join([*lines, ""])
