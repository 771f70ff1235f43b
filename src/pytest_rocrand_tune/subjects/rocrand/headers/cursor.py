"""Steps through tokens for the parsers, with errors that say what was expected where."""

import re

from ....model.errors import TuneError
from ....model.text import Text, excerpt
from .tokens import Token, tokenize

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
