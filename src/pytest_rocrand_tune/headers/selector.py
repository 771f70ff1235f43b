"""Parses a config header: one `generator_config_selector` with a `get_…` function a value."""

from dataclasses import dataclass
from pathlib import Path

from ..model.config import MAX_VALUE, Config
from ..model.errors import Text
from ..model.generator import Generator
from ..results.document import MAX_VALUES
from ..rocrand.layout import enum_name, header_name
from .syntax import MAX_DEPTH, Cursor, Token, product, read_source

MAX_CASES = 1000  # rocRAND knows fewer than twenty architectures


@dataclass(frozen=True)
class Label:
    arch: str  # or "default"
    tokens: list[Token]  # from `case` to the colon
    fallthrough: list[Token]  # a `[[fallthrough]];` that follows


@dataclass(frozen=True)
class Group:
    """Labels and the statement that they share."""

    labels: list[Label]
    expression: list[Token]  # what is returned; empty for `break`
    end: int
    conditional: bool  # some of it is under an #if

    @property
    def value(self) -> int | None:
        return product(self.expression)

    @property
    def is_default(self) -> bool:
        """Whether it gives what an architecture without a case would get."""
        words = [token.text for token in self.expression]
        named = words[:1] == ["generator_config_defaults"] and words[-2:-1] == ["::"]
        return named or not words or any(label.arch == "default" for label in self.labels)


@dataclass(frozen=True)
class Switch:
    brace: Token
    groups: list[Group]
    cases: dict[str, Group]  # by architecture


def parse_switch(cursor: Cursor) -> Switch:
    cursor.expect("switch")
    cursor.bracketed("(")
    switch = Switch(cursor.expect("{"), [], {})
    while not cursor.accept("}"):
        group = _group(cursor, switch.brace.branch)
        switch.groups.append(group)
        for label in group.labels:
            earlier = switch.cases.get(label.arch)
            if earlier and not (earlier.conditional and group.conditional):
                raise cursor.text.error(label.tokens[0].start, f"{label.arch} has a case already.")
            switch.cases[label.arch] = group
        if max(len(switch.cases), len(switch.groups)) > MAX_CASES:
            raise cursor.text.error(group.end, f"more than the limit of {MAX_CASES} cases.")
    return switch


def _group(cursor: Cursor, branch: int) -> Group:
    first, labels = cursor.index, [_label(cursor)]
    while cursor.peek() in ("case", "default"):
        labels.append(_label(cursor))
    braced = cursor.accept("{")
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
    if braced:
        cursor.expect("}")
    while cursor.accept("break", ";") or cursor.accept(";"):
        pass
    tokens = cursor.tokens[first : cursor.index]
    return Group(labels, expression, tokens[-1].end, any(t.branch != branch for t in tokens))


def _label(cursor: Cursor) -> Label:
    first = cursor.index
    if cursor.accept("default"):
        arch = "default"
    elif cursor.accept("case"):
        cursor.accept("::")
        while cursor.peek() != "target_arch" and cursor.peek(1) == "::":
            cursor.index += 2
        if not cursor.accept("target_arch", "::") or not cursor.peek().isidentifier():
            raise cursor.unexpected("`target_arch::` and an architecture")
        arch = cursor.take().text
    else:
        raise cursor.unexpected("`case` or `default`")
    cursor.expect(":")
    tokens = cursor.tokens[first : cursor.index]
    return Label(arch, tokens, cursor.accept("[", "[", "fallthrough", "]", "]", ";"))


@dataclass(frozen=True)
class Function:
    name: Token
    switch: Switch
    closing: Token


@dataclass(frozen=True)
class Selector:
    text: Text
    namespace: str
    functions: dict[str, Function]  # by the name without `get_`
    archs: frozenset[str]  # all that the header mentions

    def case(self, name: str, arch: str) -> Group | None:
        """The case for `arch`, which must be one that can be read and changed with certainty."""
        group = self.functions[name].switch.cases.get(arch)
        if group is None:
            return None
        start = next(label for label in group.labels if label.arch == arch).tokens[0].start
        if group.conditional:
            raise self.text.error(start, f"the case for {arch} depends on an #if.")
        if not group.is_default and (group.value is None or group.value > MAX_VALUE):
            raise self.text.error(start, f"get_{name} returns no plain unsigned number for {arch}.")
        return group

    def known_values(self) -> dict[tuple[str, str], int]:
        """Every plain number in the header, by name and architecture."""
        return {
            (name, label.arch): value
            for name, function in self.functions.items()
            for group in function.switch.groups
            if not group.conditional and (value := group.value) is not None and value <= MAX_VALUE
            for label in group.labels
            if label.arch != "default"
        }


def parse_selector(text: Text, generator: Generator) -> Selector:
    cursor = Cursor(text)
    namespace = find_namespace(cursor, "struct", "generator_config_selector", "<")
    if namespace is None:
        raise text.error(0, "there is no specialisation of generator_config_selector.")
    start = cursor.tokens[cursor.index - 1].start
    cursor.expect(enum_name(generator))
    while cursor.peek() not in ("{", ";", ""):
        cursor.take()
    functions = _functions(cursor)
    for name in ("threads", "blocks"):
        if name not in functions:
            raise text.error(start, f"the selector has no get_{name}.")
    while cursor.peek():
        if again := cursor.accept("struct", "generator_config_selector", "<"):
            raise text.error(again[0].start, "a second selector: it is unclear which to change.")
        cursor.take()
    words = [token.text for token in cursor.tokens]
    triples = zip(words, words[1:], words[2:], strict=False)
    archs = {c for a, b, c in triples if (a, b) == ("target_arch", "::") and c.isidentifier()}
    return Selector(text, namespace, functions, frozenset(archs))


def find_namespace(cursor: Cursor, *words: str) -> str | None:
    """Move past the first place where `words` stand, and name the namespace that holds it."""
    scopes: list[str] = []
    while cursor.peek():
        if cursor.accept(*words):
            return "::".join(filter(None, scopes))
        token = cursor.take()
        if token.text == "namespace":
            name = []
            while cursor.peek() == "::" or cursor.peek().isidentifier():
                name.append(cursor.take().text)
            if cursor.accept("{"):
                scopes.append("".join(name))
        elif token.text == "{":
            scopes.append("")
        elif token.text == "}" and scopes:
            scopes.pop()
        if len(scopes) > MAX_DEPTH:
            raise cursor.text.error(
                token.start, f"scopes nest deeper than the limit of {MAX_DEPTH}."
            )
    return None


def _functions(cursor: Cursor) -> dict[str, Function]:
    branch = cursor.expect("{").branch
    functions: dict[str, Function] = {}
    while not cursor.accept("}"):
        if cursor.peek() == "{":
            cursor.bracketed("{")
            continue
        token = cursor.take()
        if not (token.text.startswith("get_") and cursor.peek() == "("):
            continue
        name = token.text.removeprefix("get_")
        cursor.bracketed("(")
        cursor.accept("noexcept")
        if cursor.accept("-", ">"):  # a trailing return type
            while cursor.peek() not in ("{", ";", ""):
                cursor.take()
        if name not in ("threads", "blocks") and (cursor.peek(), cursor.peek(1)) != ("{", "switch"):
            continue  # the user's own helper
        if name in functions or token.branch != branch:
            raise cursor.text.error(token.start, f"{token.text} is there twice, or under an #if.")
        if len(functions) == MAX_VALUES:
            raise cursor.text.error(token.start, f"more than the limit of {MAX_VALUES} functions.")
        body = cursor.index
        cursor.expect("{")
        switch = parse_switch(cursor)
        cursor.index = body  # a `return` may follow the switch
        cursor.bracketed("{")
        functions[name] = Function(token, switch, cursor.tokens[cursor.index - 1])
    return functions


def read_current_config(folder: Path, generator: Generator, arch: str) -> dict[str, int]:
    """The header's values for `arch` by lower-case name, less those that fall to `default:`."""
    path = folder / header_name(generator)
    if not path.exists():
        return {}
    selector = parse_selector(read_source(path), generator)
    cases = {name: selector.case(name, arch) for name in selector.functions}
    # A label stacked on `default: return 128;` does name a number for its architecture.
    return {n.lower(): case.value for n, case in cases.items() if case and case.value is not None}


def read_default(defaults: Text, generator: Generator) -> Config | None:
    """The generator's config in `config_defaults.hpp`, if that has one for it."""
    cursor = Cursor(defaults)
    if (
        find_namespace(cursor, "struct", "generator_config_defaults", "<", enum_name(generator))
        is None
    ):
        return None
    while cursor.peek() not in ("{", ""):
        cursor.take()
    start = cursor.index
    cursor.bracketed("{")
    end = cursor.index
    return Config(_member(cursor, start, end, "threads"), _member(cursor, start, end, "blocks"))


def _member(cursor: Cursor, start: int, end: int, name: str) -> int:
    cursor.index = start
    while cursor.index < end and not (cursor.accept(name, "=") or cursor.accept(name, "{")):
        cursor.take()
    first = cursor.index
    while cursor.index < end and cursor.peek() not in (";", ",", "}"):
        cursor.take()
    tokens, brace = cursor.tokens[first : cursor.index], cursor.tokens[start]
    value = product(tokens)
    if not value or value > MAX_VALUE or tokens[0].branch != brace.branch:
        raise cursor.text.error(
            (tokens or [brace])[0].start, f"the default for {name} is not one plain number."
        )
    return value
