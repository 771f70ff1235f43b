"""Splits a C++ file into the preprocessor's tokens, and says where each of them stands.

`headers.syntax` drops disabled code and refuses what it cannot edit. Here every token counts.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from ..device.line_counts import Position

_SOURCE_NAME = re.compile(r"\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tpp|c|cc|cpp|cxx|hip|cu)(\.in)?$")
# A larger file, such as a table of Sobol's, is compared as a whole.
_MAX_BYTES = 5 * 2**20

_SPLICE = rb"\\[ \t]*+\r?\n"
_TOKEN = re.compile(
    rb"""(?P<newline>\n)
    |(?P<blank>[ \t\r\f\v]++|\A\xef\xbb\xbf|(?<=\s)%s|%s(?=\s)|//(?:%s|[^\n])*+|/\*.*?\*/)
    |\w{0,2}R"(?P<delimiter>[^\s()\\]{0,16})\(.*?\)(?P=delimiter)"
    |\.?[0-9](?:[eEpP][-+]|'?[\w.])*+
    |\w*+(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')\w*+
    |[\w$\x80-\xff]++
    |%s|<<<|>>>|<=>|\.\.\.|->\*?|\.\*|<<=?|>>=?|\+\+|--|&&|\|\||::|\#\#|[-+*/%%^&|<>=!]=|."""
    % ((_SPLICE,) * 4),
    re.DOTALL | re.VERBOSE,
)
_OPENING = (b"if", b"ifdef", b"ifndef")
_CONTINUING = (b"elif", b"elifdef", b"elifndef", b"else")
_SCOPE_KEYWORDS = {b"namespace", b"struct", b"class", b"union", b"enum"}
_FOR_DEVICE = {b"__device__", b"__global__"}
_ATTRIBUTES = {b"__attribute__", b"alignas", b"__align__", b"__declspec"}


@dataclass(slots=True)
class Token:
    """One token. Two files whose tokens have equal texts compile to the same code."""

    text: bytes
    position: Position
    directive: bytes | None = None  # the name of the directive that it is part of
    macro: bytes = b""  # the macro that this directive defines or undefines
    # The line on which the innermost #if, #elif or #else around it ends, or 0 if it is compiled
    # whenever its file is read. A conditional directive belongs to the branch that it opens.
    branch: int = 0
    # The position that must be executed for this token to count as run. A declaration has none.
    runs_at: Position | None = None
    is_in_device_function: bool = False  # It is False for a signature and for a directive.

    @property
    def line(self) -> int:
        return self.position[0]


def is_source(name: str, content: bytes) -> bool:
    """Return True if a file is C++ that can be compared token by token."""
    return bool(_SOURCE_NAME.search(name)) and len(content) <= _MAX_BYTES and b"\0" not in content


def tokenize(content: bytes) -> list[Token]:
    """Return a file's tokens, without its comments and its spacing."""
    statements = list(_logical_lines(content))
    guard = _include_guard(statements)
    branches = [0]
    scopes = _Scopes()
    for tokens in statements:
        directive = tokens[0].directive
        if directive in _OPENING:
            branches.append(0 if tokens is guard else tokens[-1].line)
        elif directive in _CONTINUING and len(branches) > 1:
            branches[-1] = tokens[-1].line
        for token in tokens:
            token.branch = branches[-1]
        if directive == b"endif" and len(branches) > 1:
            branches.pop()
        scopes.read(tokens)
    return [token for tokens in statements for token in tokens]


def by_line(tokens: list[Token]) -> list[list[Token]]:
    """Group tokens by the line on which they start."""
    return [list(row) for _, row in groupby(tokens, key=lambda token: token.line)]


def _logical_lines(content: bytes) -> Iterator[list[Token]]:
    """Yield the tokens of each line that has any, with continued lines joined."""
    tokens: list[Token] = []
    line, line_start, last_end = 1, 0, 0
    for match in _TOKEN.finditer(content + b"\n"):
        text = match[0]
        position = line, match.start() - line_start + 1
        if match.lastgroup == "newline":
            if tokens:
                yield _as_directive(tokens, position) if tokens[0].text == b"#" else tokens
            tokens = []
        elif match.lastgroup != "blank":
            if match.start() == last_end and _is_spacing_significant(tokens, text):
                tokens[-1].text += text
            elif text == b"__LINE__" and not (tokens and tokens[0].text == b"#"):
                tokens.append(Token(b"__LINE__ %d" % line, position))
            else:
                tokens.append(Token(text, position))
            last_end = match.end()
        if b"\n" in text:
            line += text.count(b"\n")
            line_start = match.start() + text.rindex(b"\n") + 1


def _is_spacing_significant(before: list[Token], text: bytes) -> bool:
    """Return True inside `<file name>`, and for the bracket of a function-like macro."""
    if len(before) < 3 or before[0].text != b"#":
        return False
    is_parameter_list = before[1].text == b"define" and len(before) == 3 and text == b"("
    return before[1].text == b"include" or is_parameter_list


def _as_directive(tokens: list[Token], end: Position) -> list[Token]:
    """Mark the tokens of a directive, and add one for the line break that ends it."""
    tokens = [*tokens, Token(b"\n", end)]
    macro = tokens[2].text if tokens[1].text in (b"define", b"undef") else b""
    is_function_like = macro.endswith(b"(")
    is_in_body = False
    for token in tokens:
        token.directive = tokens[1].text
        token.macro = macro.removesuffix(b"(")
        if is_in_body and token.text != b"\n":
            token.runs_at = token.position
        is_in_body = is_in_body or (is_function_like and token.text == b")")
    return tokens


def _include_guard(lines: list[list[Token]]) -> list[Token] | None:
    """Return the `#ifndef` around a whole file, if the next line defines its macro."""
    if len(lines) < 2 or (lines[0][0].directive, lines[1][0].directive) != (b"ifndef", b"define"):
        return None
    depth = 0
    for tokens in lines[:-1]:
        directive = tokens[0].directive
        depth += (directive in _OPENING) - (directive == b"endif")
        if depth == 0 or (depth == 1 and directive in _CONTINUING):
            return None
    return lines[0] if lines[0][2].text == lines[1][2].text else None


@dataclass
class _Scopes:
    """Finds the bodies of functions, and sets `runs_at` for their tokens.

    The compiler's coverage data cannot tell them from declarations, because it says nothing at all
    about a template that was never instantiated.
    """

    depth: int = 0  # the number of braces that are open in the current function
    is_device_function: bool = False
    head: list[Token] = field(default_factory=list)  # the declaration so far, outside any function
    depths_at_if: list[int] = field(default_factory=list)

    def read(self, tokens: list[Token]) -> None:
        """Take the next line."""
        directive = tokens[0].directive
        if directive is None:
            for token in tokens:
                self._read_code(token)
        elif directive in _OPENING:
            self.depths_at_if.append(self.depth)
        elif directive in _CONTINUING and self.depths_at_if:
            self.depth = self.depths_at_if[-1]  # Each branch may open the same brace.
        elif directive == b"endif":
            del self.depths_at_if[-1:]

    def _read_code(self, token: Token) -> None:
        if self.depth:
            token.runs_at = token.position
            token.is_in_device_function = self.is_device_function
            self.depth += (token.text == b"{") - (token.text == b"}")
        elif token.text == b"{" and _starts_function(self.head):
            for part in (*self.head, token):  # A signature matters if its function runs.
                part.runs_at = token.position
            self.depth = 1
            self.is_device_function = any(part.text in _FOR_DEVICE for part in self.head)
            self.head = []
        elif token.text in (b"{", b"}", b";") and not _is_in_member_initializers(self.head):
            self.head = []
        else:
            self.head.append(token)


def _is_in_member_initializers(head: list[Token]) -> bool:
    """Return True after the colon of a constructor."""
    words = [token.text for token in head]
    pairs = set(pairwise(words))
    has_colon = (b")", b":") in pairs or (b"noexcept", b":") in pairs
    return has_colon and b"?" not in words[: words.index(b":")]


def _starts_function(head: list[Token]) -> bool:
    """Return True if a brace after these tokens opens a function, and not a scope or a table."""
    words = [token.text for token in head]
    if _is_in_member_initializers(head):
        return words[-1] in (b")", b"}", b"...")  # Any other brace initialises a member.
    keywords = [index for index, word in enumerate(words) if word in _SCOPE_KEYWORDS]
    if b")" not in words or words[-1] == b"=":
        return False
    if not keywords:
        return True
    # `template <class T> void f()` and `struct A : B<sizeof(C)>` both have a keyword and brackets.
    after_keyword = words[keywords[-1] + 1 :]
    is_template_parameter = keywords[-1] > 0 and words[keywords[-1] - 1] in (b"<", b",")
    ends_like_function = after_keyword[-1:] in ([b")"], [b"const"], [b"noexcept"], [b"override"])
    return is_template_parameter or (ends_like_function and after_keyword[0] not in _ATTRIBUTES)
