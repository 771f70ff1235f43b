"""Puts chosen values into a header and changes no other byte."""

from collections.abc import Iterator, Sequence

from ....model.text import Text
from .choice import Choice
from .cursor import integer
from .provenance import case_comment, mark_unvalidated
from .render import names_in, render_function
from .selector import Selector, parse_selector
from .source import Edit, apply, indent_at, insert_after, line_end, newline_at, remove
from .switch import Group, Switch


def merge(selector: Selector, choices: Sequence[Choice]) -> Text:
    """`choices` are for one generator, and each for another architecture."""
    text, generator = selector.text, choices[0].generator
    if missing := [name for name in names_in(choices) if name not in selector.functions]:
        text = apply(text, [_add_functions(selector, missing, choices)])
    for choice in choices:
        # Parsed anew each time, since two architectures can share a line.
        selector = parse_selector(text, generator)
        text = apply(text, (e for name in choice.values for e in _set(selector, name, choice)))
    return mark_unvalidated(text, choices)


def _set(selector: Selector, name: str, choice: Choice) -> Iterator[Edit]:
    content, value = selector.text.content, choice.values[name]
    group = selector.case(name, choice.arch)
    if group and group.value == value:
        return
    if group and len(group.labels) == 1 and group.expression:
        yield _replace_number(group, value)
        return
    switch = selector.functions[name].switch
    if group and len(group.labels) == 1:  # `case …: break;`
        end = group.labels[0].tokens[-1].end
        yield Edit(end, end, f" return {value};")
        return
    if group:
        yield from _detach(content, group, choice.arch)
    offset, indent = _place_for_case(content, switch)
    code = f"case target_arch::{choice.arch}: return {value};"
    yield insert_after(content, offset, indent, code, case_comment(selector.text, choice))


def _replace_number(group: Group, value: int) -> Edit:
    bare = [token for token in group.expression if token.text not in ("(", ")")]
    if len(bare) == 1 and (literal := integer(bare[0].text)):
        return Edit(bare[0].start, bare[0].end, f"{value}{literal[1]}")
    return Edit(group.expression[0].start, group.expression[-1].end, str(value))


def _detach(content: str, group: Group, arch: str) -> Iterator[Edit]:
    """Take a label away from those that it shares a return with; comments stay."""
    label = next(label for label in group.labels if label.arch == arch)
    # A [[fallthrough]] must come right before a label, so one goes with the label that leaves.
    spare = group.labels[-2].fallthrough if label is group.labels[-1] else label.fallthrough
    tokens = sorted([*label.tokens, *spare], key=lambda token: token.start)
    start = end = tokens[0].start
    for token in tokens:
        if content[end : token.start].strip(" \t"):
            yield remove(content, start, end)
            start = token.start
        end = token.end
    yield remove(content, start, end)


def _place_for_case(content: str, switch: Switch) -> tuple[int, str]:
    """After the last case above `default`. Every group ends the switch, so none falls into it."""
    offset, model = switch.brace.end, switch.groups[0] if switch.groups else None
    for group in switch.groups:
        if any(label.arch == "default" for label in group.labels):
            break
        if not group.conditional:
            offset, model = group.end, group
    if model:
        return offset, indent_at(content, model.labels[0].tokens[0].start)
    return offset, indent_at(content, switch.brace.start) + "    "


def _add_functions(selector: Selector, names: list[str], choices: Sequence[Choice]) -> Edit:
    content, last = selector.text.content, list(selector.functions.values())[-1].closing
    newline, indent = newline_at(content, last.end), indent_at(content, last.start)
    lines = [line for name in names for line in ["", *render_function(name, choices).split("\n")]]
    offset = line_end(content, last.end) or last.end
    return Edit(offset, offset, "".join(newline + (line and indent + line) for line in lines))
