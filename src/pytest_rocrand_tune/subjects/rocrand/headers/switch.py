"""Parses the `switch` over architectures in one `get_…` function."""

from dataclasses import dataclass

from .cursor import Cursor, product
from .tokens import Token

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
