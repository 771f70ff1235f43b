"""Parses a config header.

A config header specialises `generator_config_selector` for one generator. This selector has a
function for each tuned value, such as `get_threads`, which switches on the GPU architecture.
"""

from dataclasses import dataclass
from pathlib import Path

from ..model.config import MAX_VALUE, Config
from ..model.errors import Text
from ..model.generator import Generator
from ..results.document import MAX_VALUES
from ..rocrand.layout import enum_name, header_name
from .syntax import MAX_DEPTH, Cursor, Token, constant_value, read_source

MAX_CASES = 1000  # rocRAND knows fewer than twenty architectures.

# Every selector has a function for these two values. Any other is a parameter of --tune-param.
LAUNCH_VALUES = ("threads", "blocks")

_SELECTOR_START = ("struct", "generator_config_selector", "<")


@dataclass(frozen=True)
class Label:
    """One `case` or `default` label of a switch."""

    arch: str  # The `default` label has "default" here.
    tokens: list[Token]  # These run from `case` to the colon.
    fallthrough: list[Token]  # These are a `[[fallthrough]];` after the label, if there is one.


@dataclass(frozen=True)
class CaseGroup:
    """One or more labels and the statement that they share."""

    labels: list[Label]
    expression: list[Token]  # This is the returned expression. It is empty for `break`.
    end: int
    is_conditional: bool  # Some of the group is under an #if.

    @property
    def value(self) -> int | None:
        """Return the number that the group returns, or None if it is not a plain number."""
        return constant_value(self.expression)

    @property
    def has_default_label(self) -> bool:
        return any(label.arch == "default" for label in self.labels)

    @property
    def is_default(self) -> bool:
        """Return True if the group gives what an architecture without a case would get."""
        words = [token.text for token in self.expression]
        returns_default = words[:1] == ["generator_config_defaults"] and words[-2:-1] == ["::"]
        return returns_default or not words or self.has_default_label

    def label_for(self, arch: str) -> Label:
        return next(label for label in self.labels if label.arch == arch)


@dataclass(frozen=True)
class Switch:
    """A switch on the architecture."""

    brace: Token
    groups: list[CaseGroup]
    cases: dict[str, CaseGroup]  # The key is the architecture.


@dataclass(frozen=True)
class Function:
    """One `get_…` function of a selector."""

    preceding: Token  # This is the last token before the function's declaration.
    name: Token
    switch: Switch
    closing: Token  # This is the brace that ends the function.


@dataclass(frozen=True)
class Selector:
    """A parsed config header."""

    text: Text
    namespace: str
    opening_brace: Token
    functions: dict[str, Function]  # The keys lack `get_`, and are in the order of the source.
    archs: frozenset[str]  # These are all the architectures that the header mentions.

    def case(self, name: str, arch: str) -> CaseGroup | None:
        """Return the case for `arch` in `get_<name>`, or None if there is none.

        A case that cannot be read and changed with certainty raises TuneError.
        """
        group = self.functions[name].switch.cases.get(arch)
        if group is None:
            return None
        start = group.label_for(arch).tokens[0].start
        if group.is_conditional:
            raise self.text.error(start, f"the case for {arch} depends on an #if.")
        if not group.is_default and (group.value is None or group.value > MAX_VALUE):
            raise self.text.error(start, f"get_{name} returns no plain unsigned number for {arch}.")
        return group

    def known_values(self) -> dict[tuple[str, str], int]:
        """Return every plain number in the header, by the value's name and the architecture."""
        values = {}
        for name, function in self.functions.items():
            for group in function.switch.groups:
                value = group.value
                if group.is_conditional or value is None or value > MAX_VALUE:
                    continue
                for label in group.labels:
                    if label.arch != "default":
                        values[name, label.arch] = value
        return values


def read_current_config(folder: Path, generator: Generator, arch: str) -> dict[str, int]:
    """Return the values that the generator's header gives `arch`, by lower-case name.

    A value for which the header falls back on `default:` is omitted.
    """
    path = folder / header_name(generator)
    if not path.exists():
        return {}
    selector = parse_selector(read_source(path), generator)
    values = {}
    for name in selector.functions:
        group = selector.case(name, arch)
        # A label that shares `default: return 128;` does give its architecture a number.
        if group and group.value is not None:
            values[name.lower()] = group.value
    return values


def read_default(defaults: Text, generator: Generator) -> Config | None:
    """Return the generator's config in `config_defaults.hpp`, or None if it has none there."""
    cursor = Cursor(defaults)
    struct_start = ("struct", "generator_config_defaults", "<", enum_name(generator))
    if find_namespace(cursor, *struct_start) is None:
        return None
    cursor.skip_to("{")
    start = cursor.index
    cursor.bracketed("{")
    end = cursor.index
    threads = _read_member(cursor, start, end, "threads")
    blocks = _read_member(cursor, start, end, "blocks")
    return Config(threads, blocks)


def parse_selector(text: Text, generator: Generator) -> Selector:
    """Parse the generator's config header. An error gives the file and the line."""
    cursor = Cursor(text)
    namespace = find_namespace(cursor, *_SELECTOR_START)
    if namespace is None:
        raise text.error(0, "there is no specialisation of generator_config_selector.")
    start = cursor.previous.start
    cursor.expect(enum_name(generator))
    cursor.skip_to("{", ";")
    opening_brace = cursor.expect("{")
    functions = _parse_functions(cursor, opening_brace.branch)
    for name in LAUNCH_VALUES:
        if name not in functions:
            raise text.error(start, f"the selector has no get_{name}.")
    while cursor.peek():
        if second := cursor.accept(*_SELECTOR_START):
            raise text.error(
                second[0].start, "this is a second selector, so it is unclear which one to change."
            )
        cursor.take()
    return Selector(text, namespace, opening_brace, functions, _mentioned_archs(cursor.tokens))


def find_namespace(cursor: Cursor, *words: str) -> str | None:
    """Move past the first occurrence of `words` and return the namespace that contains it.

    The result is None if the words do not occur.
    """
    scopes: list[str] = []  # A scope that is not a namespace has an empty name.
    while cursor.peek():
        if cursor.accept(*words):
            return "::".join(filter(None, scopes))
        token = cursor.take()
        if token.text == "namespace":
            name = ""
            while cursor.peek() == "::" or cursor.peek().isidentifier():
                name += cursor.take().text
            if cursor.accept("{"):
                scopes.append(name)
        elif token.text == "{":
            scopes.append("")
        elif token.text == "}" and scopes:
            scopes.pop()
        if len(scopes) > MAX_DEPTH:
            raise cursor.text.error(
                token.start, f"scopes nest deeper than the limit of {MAX_DEPTH}."
            )
    return None


def _mentioned_archs(tokens: list[Token]) -> frozenset[str]:
    """Return every name that follows `target_arch::`."""
    words = [token.text for token in tokens]
    return frozenset(
        name
        for scope, separator, name in zip(words, words[1:], words[2:], strict=False)
        if (scope, separator) == ("target_arch", "::") and name.isidentifier()
    )


def _parse_functions(cursor: Cursor, branch: int) -> dict[str, Function]:
    """Parse the selector's body up to its closing brace, and return its `get_…` functions."""
    functions: dict[str, Function] = {}
    preceding = cursor.previous
    while not cursor.accept("}"):
        if cursor.previous.text in ("}", ";", ":"):  # A member or an access specifier has ended.
            preceding = cursor.previous
        if cursor.peek() == "{":
            cursor.bracketed("{")
            continue
        token = cursor.take()
        if not (token.text.startswith("get_") and cursor.peek() == "("):
            continue
        name = token.text.removeprefix("get_")
        _skip_signature(cursor)
        starts_with_switch = (cursor.peek(), cursor.peek(1)) == ("{", "switch")
        if name not in LAUNCH_VALUES and not starts_with_switch:
            continue  # This is a helper function of the user's.
        if name in functions or token.branch != branch:
            raise cursor.text.error(token.start, f"{token.text} is defined twice or under an #if.")
        if len(functions) == MAX_VALUES:
            raise cursor.text.error(
                token.start, f"the selector has more than the limit of {MAX_VALUES} functions."
            )
        body_start = cursor.index
        cursor.expect("{")
        switch = _parse_switch(cursor)
        cursor.index = body_start  # A `return` may follow the switch, so skip the whole body.
        cursor.bracketed("{")
        functions[name] = Function(preceding, token, switch, closing=cursor.previous)
    return functions


def _skip_signature(cursor: Cursor) -> None:
    """Consume a function's parameter list, and any `noexcept` and trailing return type."""
    cursor.bracketed("(")
    cursor.accept("noexcept")
    if cursor.accept("-", ">"):
        cursor.skip_to("{", ";")


def _parse_switch(cursor: Cursor) -> Switch:
    cursor.expect("switch")
    cursor.bracketed("(")
    switch = Switch(cursor.expect("{"), groups=[], cases={})
    while not cursor.accept("}"):
        group = _parse_group(cursor, switch.brace.branch)
        switch.groups.append(group)
        for label in group.labels:
            earlier = switch.cases.get(label.arch)
            if earlier and not (earlier.is_conditional and group.is_conditional):
                raise cursor.text.error(label.tokens[0].start, f"{label.arch} has a case already.")
            switch.cases[label.arch] = group
        if max(len(switch.cases), len(switch.groups)) > MAX_CASES:
            raise cursor.text.error(
                group.end, f"the switch has more than the limit of {MAX_CASES} cases."
            )
    return switch


def _parse_group(cursor: Cursor, switch_branch: int) -> CaseGroup:
    """Parse consecutive labels and the `return` or `break` that follows them."""
    start = cursor.index
    labels = [_parse_label(cursor)]
    while cursor.peek() in ("case", "default"):
        labels.append(_parse_label(cursor))
    has_braces = cursor.accept("{")
    expression = []
    if cursor.peek() != "break":
        cursor.expect("return")
        while cursor.peek() not in (";", "}", "case", "default", "return", ""):
            expression.append(cursor.take())
        if not expression:
            raise cursor.unexpected("a value")
        cursor.expect(";")
    elif cursor.peek(1) != ";":
        raise cursor.unexpected("`break;`")
    cursor.accept("break", ";")
    if has_braces:
        cursor.expect("}")
    while cursor.accept("break", ";") or cursor.accept(";"):
        pass
    tokens = cursor.tokens[start : cursor.index]
    is_conditional = any(token.branch != switch_branch for token in tokens)
    return CaseGroup(labels, expression, tokens[-1].end, is_conditional)


def _parse_label(cursor: Cursor) -> Label:
    start = cursor.index
    if cursor.accept("default"):
        arch = "default"
    elif cursor.accept("case"):
        cursor.accept("::")
        while cursor.peek() != "target_arch" and cursor.peek(1) == "::":
            cursor.index += 2  # Skip a namespace and its `::`.
        if not cursor.accept("target_arch", "::") or not cursor.peek().isidentifier():
            raise cursor.unexpected("`target_arch::` and an architecture")
        arch = cursor.take().text
    else:
        raise cursor.unexpected("`case` or `default`")
    cursor.expect(":")
    tokens = cursor.tokens[start : cursor.index]
    return Label(arch, tokens, cursor.accept("[", "[", "fallthrough", "]", "]", ";"))


def _read_member(cursor: Cursor, start: int, end: int, name: str) -> int:
    """Return the value of the member `name` of the struct between two token indices."""
    cursor.index = start
    while cursor.index < end and not (cursor.accept(name, "=") or cursor.accept(name, "{")):
        cursor.take()
    value_start = cursor.index
    while cursor.index < end and cursor.peek() not in (";", ",", "}"):
        cursor.take()
    tokens = cursor.tokens[value_start : cursor.index]
    opening_brace = cursor.tokens[start]
    value = constant_value(tokens)
    if not value or value > MAX_VALUE or tokens[0].branch != opening_brace.branch:
        culprit = tokens[0] if tokens else opening_brace
        raise cursor.text.error(culprit.start, f"the default for {name} is not one plain number.")
    return value
