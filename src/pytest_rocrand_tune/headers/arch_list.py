"""Registers an architecture in `config_types.hpp`. A case for it does not compile without that.

rocRAND lists its architectures in the enum `target_arch`, in arrays by which host code recognises
a device, and in a chain of `#elif defined(__gfx…__)` by which device code knows its target.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..model.errors import Text
from .selector import find_namespace
from .syntax import (
    Cursor,
    Edit,
    Token,
    apply,
    indent_at,
    insert_after,
    line_before,
    line_end,
    newline_at,
    parse_integer,
    tokenize,
)

_GFX_NAME = re.compile(r"gfx([0-9]{2,3})([0-9a-f])")
_ARRAY_ELEMENT = re.compile(r'"(\w+)"|target_arch::(\w+)')
_ARCH_CONDITION = re.compile(r"#(?:el)?if defined ?\(? ?__(gfx\w+?)__ ?\)?")
_ARRAY_NAMES = {"target_names", "target_architectures"}
_NAME_LOOKBEHIND = 6  # An array's name is at most this many tokens before its opening brace.
_MAX_ALIGNMENT = 24  # An enumerator's `=` is aligned with its neighbour's up to this column.


@dataclass(frozen=True)
class Element:
    """One element of a list in braces, and the comma after it."""

    tokens: list[Token]
    comma: Token | None

    @property
    def code(self) -> str:
        """Return the element's text without spaces or comments."""
        return "".join(token.text for token in self.tokens)


@dataclass(frozen=True)
class ArchList:
    """A parsed `config_types.hpp`."""

    text: Text
    namespace: str
    enum: dict[str, Element]  # These are the enumerators of `target_arch`, by name.


def parse_arch_list(text: Text) -> ArchList:
    """Parse `config_types.hpp`. An error gives the file and the line."""
    cursor = Cursor(text)
    namespace = find_namespace(cursor, "enum", "class", "target_arch")
    if namespace is None:
        raise text.error(0, "there is no `enum class target_arch`.")
    cursor.skip_to("{")
    tokens = cursor.bracketed("{")
    for token in tokens:
        if token.text in ("{", ";"):
            raise text.error(token.start, f"target_arch is not closed before this `{token.text}`.")
    enum = {element.tokens[0].text: element for element in _split_at_commas(tokens)}
    return ArchList(text, namespace, enum)


def register(arch_list: ArchList, arch: str) -> ArchList:
    """Add `arch` to every list of all architectures that lacks it."""
    edits = _add_to_elif_chain(arch_list.text, arch)
    if arch not in arch_list.enum:
        edits += _add_to_enum(arch_list, arch)
    for elements in _arrays_of_all_archs(arch_list):
        neighbour = _neighbour(elements, arch)
        if neighbour and arch not in elements:
            code = elements[neighbour].code.replace(neighbour, arch)
            edits += _add_element(arch_list.text.content, elements[neighbour], code)
    return parse_arch_list(apply(arch_list.text, edits)) if edits else arch_list


def is_detected(arch_list: ArchList, arch: str) -> bool:
    """Return True if host code can recognise the architecture by its name."""
    return any(token.text == f'"{arch}"' for token in tokenize(arch_list.text))


def _arch_number(arch: str) -> int:
    """Return rocRAND's number for a GPU: 942 for gfx942, 910 for gfx90a, and 0 for other names."""
    match = _GFX_NAME.fullmatch(arch)
    return int(match[1]) * 10 + int(match[2], 16) if match else 0


def _neighbour(archs: Iterable[str], arch: str) -> str | None:
    """Return the architecture after which to insert `arch`, or None if `archs` has no GPU.

    The result does not depend on the order of `archs`, so parallel arrays stay in step.
    """
    gpus = sorted(filter(_arch_number, archs), key=lambda name: (_arch_number(name), name))
    lower = [name for name in gpus if _arch_number(name) <= _arch_number(arch)]
    if lower:
        return lower[-1]
    return gpus[-1] if gpus else None


def _split_at_commas(tokens: list[Token]) -> list[Element]:
    elements = []
    start = 0
    for index, token in enumerate(tokens):
        if token.text == ",":
            elements.append(Element(tokens[start:index], token))
            start = index + 1
    elements.append(Element(tokens[start:], None))
    return [element for element in elements if element.tokens]


def _add_element(content: str, after: Element, code: str) -> list[Edit]:
    """Return the edits that insert `code` after an element, in the layout of its list."""
    end = after.tokens[-1].end
    before = line_before(content, after.tokens[0].start)
    indent = re.sub(r"[^\t]", " ", before)  # This also aligns with an element beside the brace.
    if after.comma:
        return [insert_after(content, after.comma.end, indent, f"{code},")]
    if line_end(content, end) is not None:
        return [Edit(end, end, ","), insert_after(content, end, indent, code)]
    separator = " " if before.strip() else newline_at(content, end) + indent
    return [Edit(end, end, f",{separator}{code}")]


def _add_to_enum(arch_list: ArchList, arch: str) -> list[Edit]:
    """Return the edits that add an enumerator, with a number if its neighbour has one."""
    neighbour = _neighbour(arch_list.enum, arch)
    tokens = arch_list.enum[neighbour].tokens if neighbour else []
    has_number = len(tokens) == 3  # The tokens are `gfx942 = 942`.
    if not neighbour or not (has_number or len(tokens) == 1):
        raise arch_list.text.error(
            tokens[0].start if tokens else 0, f"it is unclear how to add {arch} to target_arch."
        )
    code = arch
    if has_number:
        name, equals_sign, _ = tokens
        width = min(equals_sign.start - name.start, _MAX_ALIGNMENT) - 1
        code = f"{arch.ljust(width)} = {_unused_number(arch_list, arch)}"
    return _add_element(arch_list.text.content, arch_list.enum[neighbour], code)


def _unused_number(arch_list: ArchList, arch: str) -> int:
    """Return the number of `arch`, or the next one that the enum does not use."""
    literals = [parse_integer(element.tokens[-1].text) for element in arch_list.enum.values()]
    used = {literal.value for literal in literals if literal}
    number = _arch_number(arch)
    while number in used:
        number += 1
    return number


def _arrays_of_all_archs(arch_list: ArchList) -> Iterator[dict[str, Element]]:
    """Yield the elements of each array that lists all architectures, by architecture.

    An array that lists only some of them, such as one family, is skipped.
    """
    tokens = Cursor(arch_list.text).tokens
    gpus = set(filter(_arch_number, arch_list.enum))
    start = None  # This is the index of an opening brace that no other brace has followed yet.
    for index, token in enumerate(tokens):
        if token.text == "{":
            start = index
        elif token.text == "}" and start is not None:
            elements = {}
            for element in _split_at_commas(tokens[start + 1 : index]):
                if match := _ARRAY_ELEMENT.fullmatch(element.code):
                    elements[match[1] or match[2]] = element
            declaration = tokens[max(start - _NAME_LOOKBEHIND, 0) : start]
            has_known_name = any(word.text in _ARRAY_NAMES for word in declaration)
            if has_known_name or gpus <= elements.keys():
                yield elements
            start = None


def _add_to_elif_chain(text: Text, arch: str) -> list[Edit]:
    """Return the edit that adds `arch` to the `#elif defined(__gfx…__)` chain, if one is needed."""
    tokens = tokenize(text)
    branches = {}
    for index, token in enumerate(tokens):
        if token.text.startswith("#") and f"__{arch}__" in token.text:
            return []
        if match := _ARCH_CONDITION.fullmatch(token.text):
            body = tokens[index + 1 : index + 6]
            if [word.text for word in body] == ["return", "target_arch", "::", match[1], ";"]:
                branches[match[1]] = (token, body)
    neighbour = _neighbour(branches, arch)
    if not neighbour:
        return []
    content = text.content
    condition, body = branches[neighbour]
    end = line_end(content, body[-1].end) or body[-1].end
    lines = (
        f"{indent_at(content, condition.start)}#elif defined(__{arch}__)",
        f"{indent_at(content, body[0].start)}return target_arch::{arch};",
    )
    return [Edit(end, end, "".join(newline_at(content, end) + line for line in lines))]
