"""Places the functions of parameters, such as `get_unroll`, where rocRAND's scripts ignore them.

rocRAND's tuner, and its `splice_config.py`, read a config header line by line. After a line that
contains the text `get_threads` they take every case for a block size, and after one that contains
`get_blocks` they take every case for a grid size. Nothing ends either section. So the only safe
place for another function is above the first of those lines.
"""

import re
from collections.abc import Mapping

from ..model.errors import Text
from .selector import LAUNCH_VALUES, Function, Selector
from .syntax import Edit, apply, indent_at, line_end, newline_at, tokenize

_SECTION_START = re.compile("get_threads|get_blocks")
_LEADING_BLANK_LINES = re.compile(r"\A\s*[\r\n]")


def position_rank(name: str) -> int:
    """Return the key by which to sort a selector's functions, given the name without `get_`.

    A name such as `blocks_per_cu` starts a section itself, so it follows the other parameters.
    """
    if name in LAUNCH_VALUES:
        return 2
    return 1 if _SECTION_START.search(f"get_{name}") else 0


def misread_parameters(selector: Selector) -> list[str]:
    """Return the parameters whose cases rocRAND's scripts would take for threads or blocks."""
    section = _SECTION_START.search(selector.text.content)
    assert section  # Every selector has a get_threads.
    return [
        name
        for name, function in selector.functions.items()
        if name not in LAUNCH_VALUES and function.closing.start > section.start()
    ]


def place_parameters(selector: Selector, new_functions: Mapping[str, str]) -> Text:
    """Add `new_functions` above `get_threads`, and move there any parameter that is below it.

    `new_functions` has the unindented code of each function, by the parameter's name.
    """
    content = selector.text.content
    newline = newline_at(content, selector.opening_brace.end)
    edits = []
    code_by_name = {}
    for name, function in _movable_parameters(selector).items():
        removal, code_by_name[name] = _cut(content, function)
        edits.append(removal)
    indent = indent_at(content, selector.functions["threads"].closing.start)
    for name, code in new_functions.items():
        lines = [indent + line if line else "" for line in code.split("\n")]
        code_by_name[name] = newline.join(lines)
    if code_by_name:
        functions = [code_by_name[name] for name in sorted(code_by_name, key=position_rank)]
        edits.append(_insert(selector, functions, newline))
    return apply(selector.text, edits)


def _movable_parameters(selector: Selector) -> dict[str, Function]:
    """Return the parameters below `get_threads` or `get_blocks` that can be moved safely.

    A function stays if a directive precedes it, since moving that could change other code.
    """
    first_launch_function = min(selector.functions[name].name.start for name in LAUNCH_VALUES)
    directives = [token.start for token in tokenize(selector.text) if token.text.startswith("#")]
    movable = {}
    for name, function in selector.functions.items():
        if name in LAUNCH_VALUES or function.name.start < first_launch_function:
            continue
        if not any(function.preceding.end <= start < function.name.start for start in directives):
            movable[name] = function
    return movable


def _cut(content: str, function: Function) -> tuple[Edit, str]:
    """Return an edit that removes a function with its comments, and the code that it removes."""
    start = line_end(content, function.preceding.end) or function.preceding.end
    end = line_end(content, function.closing.end)
    replacement = ""
    if end is None:
        # More code follows on this line. It must not become part of a `//` comment at `start`.
        end = function.closing.end
        replacement = newline_at(content, end)
    return Edit(start, end, replacement), _LEADING_BLANK_LINES.sub("", content[start:end])


def _insert(selector: Selector, functions: list[str], newline: str) -> Edit:
    """Insert functions after the parameters that are well placed, or else first in the struct."""
    excluded = {*LAUNCH_VALUES, *misread_parameters(selector)}
    well_placed = [
        function for name, function in selector.functions.items() if name not in excluded
    ]
    brace = well_placed[-1].closing if well_placed else selector.opening_brace
    end_of_line = line_end(selector.text.content, brace.end)
    lines = ["", ""] if well_placed else [""]
    lines.append((newline + newline).join(functions))
    if not well_placed or end_of_line is None:
        lines.append("")
    offset = end_of_line or brace.end
    return Edit(offset, offset, newline.join(lines))
