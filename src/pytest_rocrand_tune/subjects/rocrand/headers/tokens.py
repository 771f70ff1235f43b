"""Splits C++ into tokens, leaving out comments and code that `#if 0` switches off."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

from ....model.text import Text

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
