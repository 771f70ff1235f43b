"""Turns the mangled names of kernels into the names that a comparison shows."""

import re
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from ..platforms.compilers import query


class KernelName(NamedTuple):
    """Represents what a kernel does, in terms that do not change between versions of rocRAND.

    The case or the ordering is empty if the kernel serves all of them. Kernels that differ only
    in another template argument have equal names.
    """

    function: str
    case: str = ""
    ordering: str = ""
    is_for_large_lambda: bool = False


class Signature(NamedTuple):
    """Represents a kernel's name together with the template arguments of its function.

    The arguments of a wrapper that launches the function, such as the architecture, are left out.
    """

    name: KernelName
    template_arguments: tuple[str, ...] = ()


_TYPE_NAMES = {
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

# rocRAND and the bundled kernels launch a wrapper, whose template arguments name the real function.
# These wrappers take it as a type. Before ROCm 7.2, rocRAND's wrapper takes its address.
_WRAPPERS = r"tune::run_kernel<\w+, |[\w:]+trampoline_kernel<|tune::rocrand::draw_kernel<call_"
_OUTER_FUNCTION = re.compile(rf"(?:void )?(?:{_WRAPPERS})?([\w:]+)")
_FUNCTION_ADDRESS = re.compile(r"&\(?(?:void )?([\w:]+)")

_DEVICE_API_CALL = re.compile(r"draw_kernel<call_rocrand_?(log_normal|normal|poisson|discrete)?")
_DISTRIBUTION = re.compile(
    rf"(log_normal|normal|uniform)\w*<({'|'.join(_TYPE_NAMES)})\b|poisson", re.IGNORECASE
)
_BUNDLED_LOG_NORMAL = re.compile(r"\bNormal(<[\w:]+, true)")
_IS_DYNAMIC = re.compile(r"default_config_provider<.*?\b(true|false)\b")
_NAMESPACE = re.compile(r"\w+::")

_NAMES_PER_COMMAND = 500  # More might exceed the limit on a command line's length.


def parse_signatures(mangled_names: Sequence[str]) -> list[Signature]:
    """Return the signature of each kernel, in the same order."""
    return [_parse_signature(demangled) for demangled in _demangle(mangled_names)]


def distinct_labels(signatures: Sequence[Signature]) -> list[str]:
    """Return a label for each kernel's function, unique among those of its case and ordering.

    A kernel whose name no other kernel has is labelled with its plain function name. Kernels
    that share a name also show the template arguments in which they differ, as in
    `generate_xorwow<…, true, false>`. Kernels that are still alike, such as overloads, are
    numbered.
    """
    plain_names = []
    for name, arguments in signatures:
        namesakes = [other.template_arguments for other in signatures if other.name == name]
        label = name.function + _format_differing_arguments(arguments, namesakes)
        if name.is_for_large_lambda:
            label += " at a large lambda"
        plain_names.append(KernelName(label, name.case, name.ordering))

    labels = []
    for index, name in enumerate(plain_names):
        if plain_names.count(name) == 1:
            labels.append(name.function)
        else:
            number = plain_names[:index].count(name) + 1
            labels.append(f"{name.function} #{number}")
    return labels


def count_differing_arguments(first: Signature, second: Signature) -> int:
    """Return the number of template arguments in which two kernels differ.

    A missing argument counts as `false`, because a flag that a later version appends is normally
    off in the kernel that corresponds to the older one.
    """
    pairs = zip_longest(first.template_arguments, second.template_arguments, fillvalue="false")
    return sum(one != other for one, other in pairs)


def _format_differing_arguments(
    arguments: tuple[str, ...], namesakes: Sequence[tuple[str, ...]]
) -> str:
    """Return a template argument list with an ellipsis for what all the namesakes have in common.

    The result is empty if none of the arguments tells this kernel from the others.
    """
    columns = zip_longest(*namesakes)
    differs = [len(set(column)) > 1 for column in columns]
    marked_arguments = list(zip(differs, arguments, strict=False))
    if not any(is_shown for is_shown, _ in marked_arguments):
        return ""
    parts = []
    for is_shown, run in groupby(marked_arguments, key=lambda marked: marked[0]):
        parts += [argument for _, argument in run] if is_shown else ["…"]
    return f"<{', '.join(parts)}>"


def _demangle(mangled_names: Sequence[str]) -> list[str]:
    """Return the C++ declaration for each mangled name."""
    # From version 18 on, clang marks an `auto` parameter in a way that binutils cannot read.
    readable_names = [name.replace("TnDa", "") for name in mangled_names]
    declarations = []
    for start in range(0, len(readable_names), _NAMES_PER_COMMAND):
        batch = readable_names[start : start + _NAMES_PER_COMMAND]
        declarations += query("c++filt", *batch).stdout.splitlines()
    return [declaration.replace("(anonymous namespace)::", "") for declaration in declarations]


def _parse_signature(declaration: str) -> Signature:
    """Return the signature of the kernel that has this demangled declaration."""
    match = _FUNCTION_ADDRESS.search(declaration) or _OUTER_FUNCTION.match(declaration)
    if not match:
        return Signature(KernelName(declaration))
    function = match[1].rpartition("::")[2]
    arguments = _split_template_arguments(declaration[match.end() :])

    if call := _DEVICE_API_CALL.search(declaration):
        name = KernelName(function, _device_api_case(declaration, call[1] or "uniform"))
    elif function == "move_kernel":
        name = KernelName("rocrand_init and the skip-aheads")
    else:
        is_for_large_lambda = "poisson_distribution_huge" in declaration
        name = KernelName(function, _case(declaration), _ordering(declaration), is_for_large_lambda)
    return Signature(name, arguments)


def _split_template_arguments(text: str) -> tuple[str, ...]:
    """Return the arguments, without namespaces, of the `<...>` list at the start of `text`."""
    if not text.startswith("<"):
        return ()
    arguments = []
    depth = 0
    start = 1
    for position, character in enumerate(text):
        if character in "<({":
            depth += 1
        elif character in ">)}":
            depth -= 1
        if depth == 0 or (depth == 1 and character == ","):
            arguments.append(_NAMESPACE.sub("", text[start:position]).strip())
            start = position + 1
        if depth == 0:
            break
    return tuple(arguments)


def _device_api_case(declaration: str, distribution: str) -> str:
    """Return the case of a kernel that calls the device API. Its second parameter is the output."""
    parameters = declaration.rpartition("(")[2]
    output_type = parameters.split("*, ")[1]
    return f"{_TYPE_NAMES[output_type]}-{distribution.replace('discrete', 'poisson')}"


def _case(declaration: str) -> str:
    """Return the case that the kernel's distribution belongs to, or "" if it has none."""
    match = _DISTRIBUTION.search(_BUNDLED_LOG_NORMAL.sub(r"log_normal\1", declaration))
    if not match:
        return ""
    distribution, output_type = match.groups()
    if not distribution:
        return "uint32-poisson"
    return f"{_TYPE_NAMES.get(output_type, 'uint32')}-{distribution.lower()}"


def _ordering(declaration: str) -> str:
    """Return the ordering that the kernel is compiled for, or "" if it serves every ordering."""
    match = _IS_DYNAMIC.search(declaration)
    if not match:
        return ""
    return "dynamic" if match[1] == "true" else "default"
