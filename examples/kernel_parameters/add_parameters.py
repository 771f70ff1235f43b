"""Adds tunable parameters to the lfsr113 and Philox kernels of a rocRAND tree, in place.

Usage: python add_parameters.py COPY_OF_ROCRAND
"""

import re
import shutil
import sys
from pathlib import Path

SUPPORT_HEADER = Path(__file__).with_name("kernel_parameters.hpp")
DEFAULTS = {"UNROLL": 1, "STREAMING": 0, "EARLY": 0}

# A thread beyond the last vector writes nothing, so its state need not be loaded and stored.
EARLY_RETURN = """\
    if(early && id > n / output_width)
    {
        return;
    }

"""


class EditError(Exception):
    """A header does not look as this script expects."""


def replace_once(source: str, pattern: str, replacement: str) -> str:
    """Replace the only match of a regular expression."""
    edited, count = re.subn(pattern, replacement, source, flags=re.MULTILINE)
    if count != 1:
        raise EditError(f"expected one match of `{pattern}`, but found {count}")
    return edited


def declare(source: str, macros: list[str]) -> str:
    """Give each macro a default, and give the kernel a constant with the parameter's value."""
    if SUPPORT_HEADER.name in source:
        raise EditError("it has the parameters already")
    # From ROCm 7.2 on, a kernel has its architecture as a template parameter.
    arch = "Arch" if re.search(r"target_arch +Arch\b", source) else "get_device_arch()"
    preamble = f'#include "{SUPPORT_HEADER.name}"\n\n'
    constants = ""
    for macro in macros:
        name = macro.lower()
        preamble += f"#ifndef {macro}\n    #define {macro} {DEFAULTS[macro]}\n#endif\n\n"
        constants += (
            f"    constexpr unsigned int {name}\n"
            f"        = parameters::{name}<ConfigProvider, T, IsDynamic, {arch}>({macro});\n"
        )
    source = replace_once(source, r"^namespace rocrand_impl", rf"{preamble}\g<0>")
    return replace_once(source, r"^ *using vec_type\b", rf"{constants}\n\g<0>")


def edit_main_loop(source: str) -> str:
    """Apply UNROLL and STREAMING to the loop that writes whole vectors."""
    source = replace_once(source, r"^ *while\(index < vec_n\)", r"#pragma unroll unroll\n\g<0>")
    store = r"parameters::store<streaming != 0>(\1, \2);"
    return replace_once(source, r"(vec_data\[index\]) = (.*);", store)


def edit_lfsr113(source: str) -> str:
    source = declare(source, ["UNROLL", "STREAMING", "EARLY"])
    source = replace_once(source, r"^.* engine_id += \(id \+", rf"{EARLY_RETURN}\g<0>")
    return edit_main_loop(source)


def edit_philox(source: str) -> str:
    """Edit Philox, which keeps no state for each thread and so has no use for EARLY."""
    # Unlike lfsr113's, this kernel is not told its config provider and its ordering.
    template_head = r"^template<(?=[^<>]*>\n.*\bgenerate_philox\b)"
    source = replace_once(source, template_head, r"\g<0>class ConfigProvider, bool IsDynamic, ")
    source = source.replace("generate_philox<", "generate_philox<ConfigProvider, is_dynamic, ")
    return edit_main_loop(declare(source, ["UNROLL", "STREAMING"]))


def add_parameters(tree: Path) -> None:
    """Edit both generators, or neither if one of them cannot be edited."""
    folder = tree / "library/src/rng"
    edited = {}
    for name, edit in (("lfsr113.hpp", edit_lfsr113), ("philox4x32_10.hpp", edit_philox)):
        path = folder / name
        try:
            edited[path] = edit(path.read_text())
        except (EditError, OSError) as error:
            sys.exit(f"cannot edit {path}: {error}. Nothing was changed.")
    shutil.copy(SUPPORT_HEADER, folder)
    for path, source in edited.items():
        path.write_text(source)
        print(f"edited {path}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    add_parameters(Path(sys.argv[1]))
