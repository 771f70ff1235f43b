"""C++ as text that turns back into the same bytes: its tokens, a cursor over them, and edits."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..model.errors import NEWLINE, Text, TuneError, excerpt, read_bounded

MAX_DEPTH = 64  # of conditionals, and of scopes; a header has one of each

_SPLICE = r"\\[ \t]*+(?:\r\n?|\n)"
COMMENT = rf"//(?:{_SPLICE}|[^\r\n])*+|/\*.*?\*/"
# Every alternative that can run far either matches or ends the scan, which keeps it linear.
_TOKEN = re.compile(
    rf"""(?P<blank>[\s\ufeff]++|{_SPLICE}|{COMMENT})
    |(?P<unclosed>/\*)
    |(?P<directive>\#(?:{_SPLICE}|"[^"\r\n]*+"|{COMMENT}|(?!/\*)[^\r\n])*+)
    |"(?:\\.|[^"\\\r\n])*+"?
    |[0-9](?:'?\w)*+
    |'(?:\\.|[^'\\\r\n])*+'?
    |\w++|::|.""",
    re.DOTALL | re.VERBOSE,
)
_NOISE = re.compile(rf'("[^"\r\n]*+")|{_SPLICE}|{COMMENT}', re.DOTALL)
_DIRECTIVE = re.compile(r"#\s*(\w*)(.*)", re.DOTALL)


class Token(NamedTuple):
    text: str  # a whole directive is one token, without comments and with single spaces
    start: int
    end: int
    branch: int  # the same for tokens that the preprocessor keeps or drops together


@dataclass
class _Conditional:
    start: int
    branch: int | None  # None while the code is switched off
    taken: bool = False  # an earlier branch is certain
    doubtful: bool = False  # an earlier branch depends on a macro


@functools.lru_cache(maxsize=64)  # a run asks again and again for a header's values
def tokenize(text: Text) -> tuple[Token, ...]:
    tokens = []
    stack = [_Conditional(0, branch=-1)]
    for match in _TOKEN.finditer(text.content):
        word = match[0]
        if match.lastgroup == "blank":
            continue
        if match.lastgroup == "unclosed":
            raise text.error(match.start(), "this comment is never closed.")
        if match.lastgroup == "directive":
            name, rest = _DIRECTIVE.findall(_NOISE.sub(r" \1", word))[0]
            word = " ".join([f"#{name}", *rest.split()])
            _follow(text, stack, match.start(), name, "".join(rest.split()).strip("()"))
        if (branch := stack[-1].branch) is not None:
            tokens.append(Token(word, match.start(), match.end(), branch))
    if len(stack) > 1:
        raise text.error(stack[-1].start, "this conditional has no #endif.")
    return tuple(tokens)


def _follow(text: Text, stack: list[_Conditional], start: int, name: str, test: str) -> None:
    if name in ("if", "ifdef", "ifndef"):
        if len(stack) > MAX_DEPTH:
            raise text.error(start, f"conditionals nest deeper than the limit of {MAX_DEPTH}.")
        stack.append(_Conditional(start, None))
    elif name not in ("elif", "elifdef", "elifndef", "else", "endif"):
        return
    elif len(stack) == 1:
        raise text.error(start, f"#{name} without #if.")
    if name == "endif":
        stack.pop()
        return
    outer, current = stack[-2:]
    if outer.branch is None or current.taken or test in ("0", "false"):
        current.branch = None
    elif name == "else" or test in ("1", "true"):
        current.branch, current.taken = start if current.doubtful else outer.branch, True
    else:
        current.branch, current.doubtful = start, True


MAX_BYTES = 2**20  # rocRAND's config headers have 3 KiB
MAX_LINES = 20_000  # and 75 lines

_REST_OF_LINE = re.compile(rf"(?:[ \t]++|{COMMENT})*+(?=[\r\n])", re.DOTALL)


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


def read_source(path: Path) -> Text:
    return source_text(path, read_bounded(path, MAX_BYTES))


def source_text(path: Path, content: bytes) -> Text:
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
    return content.encode(errors="surrogateescape")


def apply(text: Text, edits: Iterable[Edit]) -> Text:
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text.content[position:start], replacement]
        position = end
    return Text(text.path, "".join(pieces) + text.content[position:])


def newline_at(content: str, offset: int) -> str:
    """The ending of this line: a file can mix several kinds."""
    match = NEWLINE.search(content, offset) or NEWLINE.search(content)
    return match[0] if match else "\n"


def line_before(content: str, offset: int) -> str:
    """The part of its line that comes before `offset`."""
    return content[max(content.rfind(end, 0, offset) for end in "\r\n") + 1 : offset]


def indent_at(content: str, offset: int) -> str:
    before = line_before(content, offset)
    return before[: len(before) - len(before.lstrip(" \t"))]


def line_end(content: str, offset: int) -> int | None:
    """Where the line ends, if nothing but comments follow `offset` on it."""
    match = _REST_OF_LINE.match(content, offset)
    return match.end() if match else None


def insert_after(content: str, offset: int, indent: str, code: str, comment: str = "") -> Edit:
    """Put `code` on a line of its own below `offset`, or beside it if more code follows there."""
    end = line_end(content, offset)
    if end is None:
        return Edit(offset, offset, f" {code}" + (f" /* {comment} */" if comment else ""))
    line = newline_at(content, end) + indent + code + (f" // {comment}" if comment else "")
    return Edit(end, end, line)


def remove(content: str, start: int, end: int) -> Edit:
    """Take out a piece of code, and its line if that leaves it blank."""
    while content[end : end + 1] in (" ", "\t"):
        end += 1
    before, newline = line_before(content, start), NEWLINE.match(content, end)
    if newline and not before.strip():
        return Edit(start - len(before), newline.end(), "")
    return Edit(start, end, "")


_CLOSER = {"{": "}", "(": ")", "[": "]", "<": ">"}
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F']+|0[bB][01']+|[0-9']+)([uUlL]{0,3})")


class Cursor:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.tokens = [token for token in tokenize(text) if not token.text.startswith("#")]
        self.index = 0

    def peek(self, ahead: int = 0) -> str:
        index = self.index + ahead
        return self.tokens[index].text if index < len(self.tokens) else ""

    def take(self) -> Token:
        if not self.peek():
            raise self.unexpected("more code")
        self.index += 1
        return self.tokens[self.index - 1]

    def accept(self, *words: str) -> list[Token]:
        """These words if they come next, else nothing."""
        if all(self.peek(ahead) == word for ahead, word in enumerate(words)):
            return [self.take() for _ in words]
        return []

    def expect(self, word: str) -> Token:
        if self.peek() != word:
            raise self.unexpected(f"`{word}`")
        return self.take()

    def bracketed(self, opener: str) -> list[Token]:
        """What stands between the bracket that comes next and its partner."""
        first, start, depth = self.expect(opener), self.index, 1
        while depth:
            if not self.peek():
                raise self.text.error(first.start, f"this `{opener}` is never closed.")
            word = self.take().text
            depth += (word == opener) - (word == _CLOSER[opener])
        return self.tokens[start : self.index - 1]

    def unexpected(self, wanted: str) -> TuneError:
        if not self.peek():
            offset = len(self.text.content.rstrip())
            return self.text.error(offset, f"expected {wanted}, but the file ends.")
        found = excerpt(self.peek(), 40)
        return self.text.error(self.tokens[self.index].start, f"expected {wanted}, not `{found}`.")


def integer(word: str) -> tuple[int, str] | None:
    """The value and the suffix of an integer literal."""
    match = _INTEGER.fullmatch(word) if len(word) <= 80 else None
    if not match:
        return None
    digits = match[1].replace("'", "")
    try:
        return int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0), match[2]
    except ValueError:  # such as 089
        return None


def product(tokens: list[Token]) -> int | None:
    """The value of a literal or a short product such as `4 * 304`, in parentheses or not."""
    words = [token.text for token in tokens if token.text not in ("(", ")")]
    if len(words) % 2 == 0 or len(words) > 15 or set(words[1::2]) - {"*"}:
        return None
    value = 1
    for word in words[::2]:
        if not (literal := integer(word)):
            return None
        value *= literal[0]
    return value
