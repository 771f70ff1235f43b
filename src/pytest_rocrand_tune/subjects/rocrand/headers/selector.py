"""Parses a config header: one `generator_config_selector` with a `get_…` function a value."""

from dataclasses import dataclass

from ....model.config import MAX_VALUE
from ....model.generator import Generator
from ....model.text import Text
from ....results.fields import MAX_VALUES
from ..layout import enum_name
from .cursor import Cursor
from .switch import Group, Switch, parse_switch
from .tokens import MAX_DEPTH, Token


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
