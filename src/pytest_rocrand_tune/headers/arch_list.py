"""Registers an architecture in `config_types.hpp`, without which its cases do not compile."""

import re
from collections.abc import Iterator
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
    integer,
    line_before,
    line_end,
    newline_at,
    tokenize,
)

_GFX = re.compile(r"gfx([0-9]{2,3})([0-9a-f])")
_ELEMENT = re.compile(r'"(\w+)"|target_arch::(\w+)')
_TEST = re.compile(r"#(?:el)?if defined ?\(? ?__(gfx\w+?)__ ?\)?")
_LIST_NAMES = {"target_names", "target_architectures"}


@dataclass(frozen=True)
class Element:
    """One entry of a list in braces."""

    tokens: list[Token]
    comma: Token | None


@dataclass(frozen=True)
class ArchList:
    text: Text
    namespace: str
    enum: dict[str, Element]


def parse_arch_list(text: Text) -> ArchList:
    cursor = Cursor(text)
    namespace = find_namespace(cursor, "enum", "class", "target_arch")
    if namespace is None:
        raise text.error(0, "there is no `enum class target_arch`.")
    while cursor.peek() not in ("{", ""):
        cursor.take()
    tokens = cursor.bracketed("{")
    if stray := next((token for token in tokens if token.text in ("{", ";")), None):
        raise text.error(stray.start, f"target_arch is not closed before this `{stray.text}`.")
    elements = _split(tokens)
    return ArchList(text, namespace, {element.tokens[0].text: element for element in elements})


def register(arch_list: ArchList, arch: str) -> ArchList:
    """Add `arch` wherever the others are listed and it is not."""
    content = arch_list.text.content
    edits = list(_in_chain(arch_list.text, arch))
    if arch not in arch_list.enum:
        edits += _in_enum(arch_list, arch)
    for elements in _lists(arch_list):
        if arch not in elements and (neighbour := _neighbour(list(elements), arch)):
            element = elements[neighbour]
            code = "".join(token.text for token in element.tokens).replace(neighbour, arch)
            edits += _add_element(content, element, code)
    return parse_arch_list(apply(arch_list.text, edits)) if edits else arch_list


def is_detected(arch_list: ArchList, arch: str) -> bool:
    """Whether host code can recognise the architecture by its name."""
    return any(token.text == f'"{arch}"' for token in tokenize(arch_list.text))


def _number(arch: str) -> int:
    """rocRAND's numbering: gfx942 is 942 and gfx90a is 910. Other names are 0."""
    match = _GFX.fullmatch(arch)
    return int(match[1]) * 10 + int(match[2], 16) if match else 0


def _neighbour(archs: list[str], arch: str) -> str | None:
    """The one to follow. It depends on no list's order, so parallel arrays stay in step."""
    gpus = sorted((_number(name), name) for name in archs if _number(name))
    lower = [gpu for gpu in gpus if gpu[0] <= _number(arch)]
    return (lower or gpus)[-1][1] if gpus else None


def _split(tokens: list[Token]) -> list[Element]:
    elements, start = [], 0
    for index, token in enumerate(tokens):
        if token.text == ",":
            elements.append(Element(tokens[start:index], token))
            start = index + 1
    return [element for element in [*elements, Element(tokens[start:], None)] if element.tokens]


def _add_element(content: str, after: Element, code: str) -> list[Edit]:
    start, end = after.tokens[0].start, after.tokens[-1].end
    before = line_before(content, start)
    indent = re.sub(r"[^\t]", " ", before)  # lines up under an element that follows the brace
    if after.comma:
        return [insert_after(content, after.comma.end, indent, f"{code},")]
    if line_end(content, end) is not None:
        return [Edit(end, end, ","), insert_after(content, end, indent, code)]
    gap = " " if before.strip() else newline_at(content, end) + indent
    return [Edit(end, end, f",{gap}{code}")]


def _in_enum(arch_list: ArchList, arch: str) -> list[Edit]:
    neighbour = _neighbour(list(arch_list.enum), arch)
    tokens = arch_list.enum[neighbour].tokens if neighbour else []
    if not neighbour or len(tokens) not in (1, 3):
        raise arch_list.text.error(
            tokens[0].start if tokens else 0, f"it is unclear how to add {arch} to target_arch."
        )
    code = arch
    if len(tokens) == 3:
        literals = (integer(element.tokens[-1].text) for element in arch_list.enum.values())
        used, number = {literal[0] for literal in literals if literal}, _number(arch)
        while number in used:
            number += 1
        code = f"{arch.ljust(min(tokens[1].start - tokens[0].start, 24) - 1)} = {number}"
    return _add_element(arch_list.text.content, arch_list.enum[neighbour], code)


def _lists(arch_list: ArchList) -> Iterator[dict[str, Element]]:
    """The arrays of all architectures. One that holds a few, such as a family, is left alone."""
    tokens = Cursor(arch_list.text).tokens
    gpus = {name for name in arch_list.enum if _number(name)}
    start = None
    for index, token in enumerate(tokens):
        if token.text == "}" and start is not None:
            elements = {}
            for element in _split(tokens[start + 1 : index]):
                if match := _ELEMENT.fullmatch("".join(t.text for t in element.tokens)):
                    elements[match[1] or match[2]] = element
            named = _LIST_NAMES & {t.text for t in tokens[max(start - 6, 0) : start]}
            if named or gpus <= elements.keys():
                yield elements
        if token.text in ("{", "}"):
            start = index if token.text == "{" else None


def _in_chain(text: Text, arch: str) -> Iterator[Edit]:
    """The `#elif defined(__gfx…__)` chain, by which device code knows its architecture."""
    tokens, links = tokenize(text), {}
    for index, token in enumerate(tokens):
        if f"__{arch}__" in token.text and token.text.startswith("#"):
            return
        if match := _TEST.fullmatch(token.text):
            body = tokens[index + 1 : index + 6]
            if [t.text for t in body] == ["return", "target_arch", "::", match[1], ";"]:
                links[match[1]] = (token, body)
    if neighbour := _neighbour(list(links), arch):
        content, (test, body) = text.content, links[neighbour]
        end = line_end(content, body[-1].end) or body[-1].end
        lines = (
            f"{indent_at(content, test.start)}#elif defined(__{arch}__)",
            f"{indent_at(content, body[0].start)}return target_arch::{arch};",
        )
        yield Edit(end, end, "".join(newline_at(content, end) + line for line in lines))
