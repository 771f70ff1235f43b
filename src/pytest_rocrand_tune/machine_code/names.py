"""What a kernel's mangled name says of its function, its case and its ordering."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..platforms.compilers import query


class Name(NamedTuple):
    """A part that the name does not show is empty. Such a kernel serves every case or ordering."""

    function: str
    case: str
    ordering: str


_TYPES = {
    "unsigned char": "uint8",
    "unsigned short": "uint16",
    "unsigned int": "uint32",
    "unsigned long long": "uint64",
    "unsigned long": "uint64",
    "__half": "half",
    "tune::Half": "half",
    "float": "float",
    "double": "double",
}
# rocRAND and the bundled kernels both launch a wrapper, which names the real function.
_WRAPPERS = r"tune::run_kernel<\w+, |[\w:]+trampoline_kernel<|tune::rocrand::draw_kernel<call_"
_FUNCTION = re.compile(rf"(?:&\(?(?:void )?|^(?:void )?(?:{_WRAPPERS})?)([\w:]+)")
_OF_DEVICE_API = re.compile(r"draw_kernel<call_rocrand_?(log_normal|normal|poisson|discrete)?")
_DISTRIBUTION = re.compile(
    rf"(log_normal|normal|uniform)\w*<({'|'.join(_TYPES)})\b|poisson", re.IGNORECASE
)
_BUNDLED_LOG_NORMAL = re.compile(r"\bNormal(<[\w:]+, true)")
_NAMES_AT_ONCE = 500  # which fit on a command line
_ORDERING = re.compile(r"default_config_provider<.*?\b(true|false)\b")


def names_of(mangled: Sequence[str]) -> list[Name]:
    # From version 18 on, clang marks an `auto` parameter in a way that binutils cannot read.
    words = [name.replace("TnDa", "") for name in mangled]
    groups = (words[k : k + _NAMES_AT_ONCE] for k in range(0, len(words), _NAMES_AT_ONCE))
    lines = [line for group in groups for line in query("c++filt", *group).stdout.splitlines()]
    return [_name(line.replace("(anonymous namespace)::", "")) for line in lines]


def _name(text: str) -> Name:
    function = [text, *_FUNCTION.findall(text)[:2]][-1].rpartition("::")[2]
    if called := _OF_DEVICE_API.search(text):
        kind = (called[1] or "uniform").replace("discrete", "poisson")
        values = text.rpartition("(")[2].split("*, ")[1]  # its second parameter
        return Name(function, f"{_TYPES[values]}-{kind}", "")
    if function == "move_kernel":
        return Name("rocrand_init and the skip-aheads", "", "")
    case = ordering = ""
    if found := _DISTRIBUTION.search(_BUNDLED_LOG_NORMAL.sub(r"log_normal\1", text)):
        case = f"{_TYPES.get(found[2], 'uint32')}-{(found[1] or 'poisson').lower()}"
    if found := _ORDERING.search(text):
        ordering = "dynamic" if found[1] == "true" else "default"
    return Name(
        function + " at a large lambda" * ("poisson_distribution_huge" in text), case, ordering
    )
