"""Tokenizes C++ source and edits it without changing any byte outside the edits."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..model.errors import NEWLINE, Text, TuneError, excerpt, read_bounded

# These limits are generous. A config header of rocRAND has 3 KiB, 75 lines, one level of
# conditionals and one of namespaces.
MAX_BYTES = 2**20
MAX_LINES = 20_000
MAX_DEPTH = 64
_MAX_LITERAL_LENGTH = 80
_MAX_FACTORS = 8

_LINE_CONTINUATION = r"\\[ \t]*+(?:\r\n?|\n)"
COMMENT = rf"//(?:{_LINE_CONTINUATION}|[^\r\n])*+|/\*.*?\*/"
# Every alternative that can scan far either matches or ends the scan, so tokenizing is linear.
_TOKEN = re.compile(
    rf"""(?P<blank>[\s\ufeff]++|{_LINE_CONTINUATION}|{COMMENT})
    |(?P<unclosed>/\*)
    |(?P<directive>\#(?:{_LINE_CONTINUATION}|"[^"\r\n]*+"|{COMMENT}|(?!/\*)[^\r\n])*+)
    |"(?:\\.|[^"\\\r\n])*+"?
    |[0-9](?:'?\w)*+
    |'(?:\\.|[^'\\\r\n])*+'?
    |\w++|::|.""",
    re.DOTALL | re.VERBOSE,
)
# A string is captured so that it can be kept, even if it contains what looks like a comment.
_STRING_OR_BLANK = re.compile(rf'("[^"\r\n]*+")|{_LINE_CONTINUATION}|{COMMENT}', re.DOTALL)
_DIRECTIVE = re.compile(r"#\s*(\w*)(.*)", re.DOTALL)
_REST_OF_LINE = re.compile(rf"(?:[ \t]++|{COMMENT})*+(?=[\r\n])", re.DOTALL)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F']+|0[bB][01']+|[0-9']+)([uUlL]{0,3})")
_CLOSING_BRACKET = {"{": "}", "(": ")", "[": "]", "<": ">"}


class Token(NamedTuple):
    """One C++ token and its offsets in the source."""

    text: str  # A whole directive is one token, without comments and with single spaces.
    start: int
    end: int
    branch: int  # Tokens that the preprocessor keeps or drops together have the same branch.


class Edit(NamedTuple):
    """A replacement for the text between two offsets."""

    start: int
    end: int
    replacement: str


class IntegerLiteral(NamedTuple):
    """A parsed integer literal, such as `64u`."""

    value: int
    suffix: str


@dataclass
class _Conditional:
    """The state of one open `#if`."""

    start: int
    branch: int | None  # This is None while the code is disabled.
    is_decided: bool = False  # An earlier branch is always taken.
    depends_on_macro: bool = False  # An earlier branch may or may not be taken.


def read_source(path: Path) -> Text:
    """Read a C++ file, and refuse one that is too large or is not text."""
    return source_text(path, read_bounded(path, MAX_BYTES))


def source_text(path: Path, content: bytes) -> Text:
    """Decode a C++ file so that `to_bytes` gives the same bytes back."""
    # Bytes that are not UTF-8, as in a Latin-1 comment, pass through as surrogates.
    text = Text(path, content.decode(errors="surrogateescape"))
    if "\0" in text.content:
        raise text.error(
            text.content.index("\0"),
            "the file is UTF-16 or binary, which compilers do not read. Save it as UTF-8.",
        )
    if len(NEWLINE.findall(text.content)) > MAX_LINES:
        raise TuneError(f"{path} is longer than the limit of {MAX_LINES} lines.")
    return text


def to_bytes(content: str) -> bytes:
    """Encode text that `source_text` decoded."""
    return content.encode(errors="surrogateescape")


@functools.lru_cache(maxsize=64)  # A run reads the same header's values many times.
def tokenize(text: Text) -> tuple[Token, ...]:
    """Return the tokens of `text`, without comments and without code that `#if 0` disables."""
    tokens = []
    conditionals = [_Conditional(0, branch=-1)]
    for match in _TOKEN.finditer(text.content):
        word = match[0]
        if match.lastgroup == "blank":
            continue
        if match.lastgroup == "unclosed":
            raise text.error(match.start(), "this comment is never closed.")
        if match.lastgroup == "directive":
            without_comments = _STRING_OR_BLANK.sub(r" \1", word)
            name, arguments = _DIRECTIVE.findall(without_comments)[0]
            word = " ".join([f"#{name}", *arguments.split()])
            condition = "".join(arguments.split()).strip("()")
            _track_conditionals(text, conditionals, match.start(), name, condition)
        branch = conditionals[-1].branch
        if branch is not None:
            tokens.append(Token(word, match.start(), match.end(), branch))
    if len(conditionals) > 1:
        raise text.error(conditionals[-1].start, "this conditional has no #endif.")
    return tuple(tokens)


def _track_conditionals(
    text: Text, stack: list[_Conditional], start: int, directive: str, condition: str
) -> None:
    """Update the stack of open conditionals for the directive at offset `start`."""
    if directive in ("if", "ifdef", "ifndef"):
        if len(stack) > MAX_DEPTH:
            raise text.error(start, f"conditionals nest deeper than the limit of {MAX_DEPTH}.")
        stack.append(_Conditional(start, None))
    elif directive not in ("elif", "elifdef", "elifndef", "else", "endif"):
        return
    elif len(stack) == 1:
        raise text.error(start, f"this #{directive} has no #if.")
    if directive == "endif":
        stack.pop()
        return
    outer, current = stack[-2:]
    if outer.branch is None or current.is_decided or condition in ("0", "false"):
        current.branch = None
    elif directive == "else" or condition in ("1", "true"):
        current.branch = start if current.depends_on_macro else outer.branch
        current.is_decided = True
    else:
        current.branch = start
        current.depends_on_macro = True


def apply(text: Text, edits: Iterable[Edit]) -> Text:
    """Return `text` with the edits made. They must not overlap."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [text.content[position : edit.start], edit.replacement]
        position = edit.end
    return Text(text.path, "".join(pieces) + text.content[position:])


def newline_at(content: str, offset: int) -> str:
    """Return the line ending of the line at `offset`. One file can mix several kinds."""
    match = NEWLINE.search(content, offset) or NEWLINE.search(content)
    return match[0] if match else "\n"


def line_before(content: str, offset: int) -> str:
    """Return the text from the start of the line up to `offset`."""
    line_start = max(content.rfind(ending, 0, offset) for ending in "\r\n") + 1
    return content[line_start:offset]


def indent_at(content: str, offset: int) -> str:
    """Return the indentation of the line at `offset`."""
    before = line_before(content, offset)
    return before.removesuffix(before.lstrip(" \t"))


def line_end(content: str, offset: int) -> int | None:
    """Return the offset at which the line ends, or None if more code follows `offset` on it."""
    match = _REST_OF_LINE.match(content, offset)
    return match.end() if match else None


def insert_after(content: str, offset: int, indent: str, code: str, comment: str = "") -> Edit:
    """Insert `code` on a new line below `offset`, or at `offset` if more code follows there."""
    end = line_end(content, offset)
    if end is None:
        commented = f"{code} /* {comment} */" if comment else code
        return Edit(offset, offset, f" {commented}")
    commented = f"{code} // {comment}" if comment else code
    return Edit(end, end, newline_at(content, end) + indent + commented)


def remove(content: str, start: int, end: int) -> Edit:
    """Remove a piece of code, and remove its line too if nothing else is on it."""
    while content[end : end + 1] in (" ", "\t"):
        end += 1
    before = line_before(content, start)
    newline = NEWLINE.match(content, end)
    if newline and not before.strip():
        return Edit(start - len(before), newline.end(), "")
    return Edit(start, end, "")


class Cursor:
    """A parser's position in the tokens of a file. It skips preprocessor directives."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.tokens = [token for token in tokenize(text) if not token.text.startswith("#")]
        self.index = 0

    @property
    def previous(self) -> Token:
        """Return the token that was consumed last."""
        return self.tokens[self.index - 1]

    def peek(self, ahead: int = 0) -> str:
        """Return the text of a coming token, or an empty string at the end of the file."""
        index = self.index + ahead
        return self.tokens[index].text if index < len(self.tokens) else ""

    def take(self) -> Token:
        """Consume the next token and return it."""
        if not self.peek():
            raise self.unexpected("more code")
        self.index += 1
        return self.previous

    def skip_to(self, *words: str) -> None:
        """Consume tokens until one of `words` comes next or the file ends."""
        while self.peek() not in (*words, ""):
            self.take()

    def accept(self, *words: str) -> list[Token]:
        """Consume and return the next tokens if they are `words`. Otherwise return none."""
        if all(self.peek(ahead) == word for ahead, word in enumerate(words)):
            return [self.take() for _ in words]
        return []

    def expect(self, word: str) -> Token:
        """Consume and return the next token, which must be `word`."""
        if self.peek() != word:
            raise self.unexpected(f"`{word}`")
        return self.take()

    def bracketed(self, opening: str) -> list[Token]:
        """Consume a pair of brackets and return the tokens between them."""
        bracket = self.expect(opening)
        start = self.index
        depth = 1
        while depth:
            if not self.peek():
                raise self.text.error(bracket.start, f"this `{opening}` is never closed.")
            word = self.take().text
            if word == opening:
                depth += 1
            elif word == _CLOSING_BRACKET[opening]:
                depth -= 1
        return self.tokens[start : self.index - 1]

    def unexpected(self, wanted: str) -> TuneError:
        """Return the error for a next token that is not what the parser wanted."""
        if not self.peek():
            offset = len(self.text.content.rstrip())
            return self.text.error(offset, f"expected {wanted}, but the file ends.")
        actual = excerpt(self.peek(), 40)
        return self.text.error(self.tokens[self.index].start, f"expected {wanted}, not `{actual}`.")


def parse_integer(word: str) -> IntegerLiteral | None:
    """Parse a C++ integer literal, or return None if `word` is not one."""
    match = _INTEGER.fullmatch(word) if len(word) <= _MAX_LITERAL_LENGTH else None
    if not match:
        return None
    digits = match[1].replace("'", "")
    is_octal = digits.isdigit() and digits.startswith("0")
    try:
        return IntegerLiteral(int(digits, 8 if is_octal else 0), suffix=match[2])
    except ValueError:  # An example is 089, which is not octal.
        return None


def constant_value(tokens: list[Token]) -> int | None:
    """Evaluate a literal or a short product such as `(4 * 304)`. Return None for anything else."""
    words = [token.text for token in tokens if token.text not in ("(", ")")]
    factors, operators = words[::2], words[1::2]
    is_product = len(factors) == len(operators) + 1 and set(operators) <= {"*"}
    if not is_product or len(factors) > _MAX_FACTORS:
        return None
    value = 1
    for factor in factors:
        literal = parse_integer(factor)
        if literal is None:
            return None
        value *= literal.value
    return value
