"""Merges recommended configs into a config header, or renders a new header.

A merge changes only the values that it is given, and the place of any parameter's function that
rocRAND's scripts would misread. Every other byte of the header stays as it is.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

import jinja2

from ..model.arch import parse_arch, platform_of
from ..model.config import MAX_VALUE, Config, check_parameter_name
from ..model.errors import Text, TuneError
from ..model.generator import Generator, Registry
from ..model.result import Kernels, Result
from ..rocrand.layout import enum_name
from .parameters import place_parameters, position_rank
from .selector import CaseGroup, Selector, Switch, parse_selector
from .syntax import Edit, apply, indent_at, insert_after, newline_at, parse_integer, remove

NAMESPACE = "rocrand_impl::host"

# A header that this plugin rendered has one of these lines, and later runs read it back.
KERNELS_LINE: dict[Kernels, str] = {
    "rocrand": "// Kernels measured: rocRAND's own.",
    "bundled": "// Kernels measured: the bundled ones, not rocRAND's. Keep this out of its source.",
}
_PROVENANCE = re.compile(
    r"(?P<kernels_line>// Kernels measured: (?P<kernels>rocRAND|the bundled)[^\r\n]*)"
    r"(?:(?:\r\n?|\n)// Not validated: (?P<unvalidated>[^\r\n]*))?"
)
_COPYRIGHT_YEARS = re.compile(
    r"Copyright +(?:\(c\) +)?(?P<first>\d{4})(?:-(?P<last>\d{4}))?(?=,? +Advanced +Micro +Devices)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Choice:
    """The recommended config of one generator on one architecture, as a header needs it."""

    generator: Generator
    arch: str
    kernels: Kernels
    validated: bool
    values: dict[str, int]  # The keys of both dicts are lower-case names.
    defaults: dict[str, int]  # These are the parameters' defaults, where the result gives them.

    @property
    def for_rocrand(self) -> bool:
        """Return True if the values may be written into a rocRAND tree."""
        return self.kernels == "rocrand" and platform_of(self.arch) == "amd"

    def default(self, name: str) -> int:
        """Return the value for architectures without a case, or else the recommended one."""
        return self.defaults.get(name, self.values[name])


def choice_of(result: Result, generators: Registry) -> Choice:
    """Extract the recommended config from a result, and check that it is safe to write as C++.

    Every name and number that becomes code passes through here, wherever the result came from.
    """
    generator = generators[result["generator"]]
    config = Config.from_dict(result["chosen"] or {})
    stored_defaults = result.get("default", {})
    defaults = {}
    for name, _ in config.parameters:
        key = check_parameter_name(name).lower()
        if stored_defaults.get(name) is not None:
            defaults[key] = stored_defaults[name]
    values = {name.lower(): value for name, value in config.as_dict().items()}
    for value in [*values.values(), *defaults.values()]:
        if type(value) is not int or not 0 <= value <= MAX_VALUE:
            raise TuneError("a value is not an unsigned 32-bit number.")
    validated = result.get("validated", False)
    # With --tune-ignore-limits, a config may break a limit as long as it passes validation.
    if not validated and (limit := generator.broken_limit(config)):
        raise TuneError(f"{config} was not validated and breaks a limit: {limit}.")
    arch = parse_arch(result["arch"])
    return Choice(generator, arch, result["kernels"], validated, values, defaults)


def merge(selector: Selector, choices: Sequence[Choice]) -> Text:
    """Return the header with `choices` merged in. Each is for a different architecture."""
    new_functions = {
        name: _render_function(name, choices)
        for name in _value_names(choices)
        if name not in selector.functions
    }
    text = place_parameters(selector, new_functions)
    for choice in choices:
        # Two architectures can share a line, so parse the header again after each one's edits.
        selector = parse_selector(text, choice.generator)
        edits: list[Edit] = []
        for name in choice.values:
            edits += _set_value(selector, name, choice)
        text = apply(text, edits)
    return mark_unvalidated(text, choices)


def render_header(choices: Sequence[Choice], namespace: str = NAMESPACE) -> str:
    """Return a new header that holds `choices`, which are all for one generator."""
    names = sorted(_value_names(choices), key=position_rank)
    return render(
        "config",
        generator=choices[0].generator,
        kernels_line=KERNELS_LINE[choices[0].kernels],
        namespace_name=namespace,
        functions=[_render_function(name, choices) for name in names],
    )


def render(template: str, **values: object) -> str:
    """Render one of the C++ templates in `templates/`."""
    return _environment().get_template(f"{template}.hpp.jinja").render(values, enum_name=enum_name)


def kernels_of(text: Text) -> Kernels | None:
    """Return whose kernels a header is for, if it says so or has AMD's copyright notice."""
    if match := _PROVENANCE.search(text.content):
        return "rocrand" if match["kernels"] == "rocRAND" else "bundled"
    return "rocrand" if "Advanced Micro Devices" in text.content else None


def mark_unvalidated(text: Text, choices: Sequence[Choice]) -> Text:
    """Update the list of unvalidated architectures, if this plugin rendered the header."""
    match = _PROVENANCE.search(text.content)
    if not match:
        return text
    unvalidated = set(re.findall(r"\w+", match["unvalidated"] or ""))
    unvalidated -= {choice.arch for choice in choices}
    unvalidated |= {choice.arch for choice in choices if not choice.validated}
    lines = [match["kernels_line"]]
    if unvalidated:
        lines.append(f"// Not validated: {', '.join(sorted(unvalidated))}")
    newline = newline_at(text.content, match.start())
    return apply(text, [Edit(match.start(), match.end(), newline.join(lines))])


def with_current_year(text: Text) -> Text:
    """Extend the years of AMD's copyright notice to this year, as rocRAND's CI requires."""
    year = date.today().year

    def extend(notice: re.Match[str]) -> str:
        if int(notice["last"] or notice["first"]) >= year:
            return notice[0]
        up_to_first_year = notice.string[notice.start() : notice.end("first")]
        return f"{up_to_first_year}-{year}"

    return Text(text.path, _COPYRIGHT_YEARS.sub(extend, text.content))


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def _value_names(choices: Sequence[Choice]) -> list[str]:
    """Return the names of all the values that `choices` set, without repeats."""
    return list(dict.fromkeys(name for choice in choices for name in choice.values))


def _render_function(name: str, choices: Sequence[Choice]) -> str:
    default = next(choice.default(name) for choice in choices if name in choice.values)
    return render("function", name=name, choices=choices, default=default).rstrip()


def _set_value(selector: Selector, name: str, choice: Choice) -> Iterator[Edit]:
    """Yield the edits that make `get_<name>` return the recommended value."""
    content = selector.text.content
    value = choice.values[name]
    group = selector.case(name, choice.arch)
    if group and group.value == value:
        return
    if group and len(group.labels) == 1:
        yield _replace_value(group, value)
        return
    if group:
        yield from _remove_label(content, group, choice.arch)
    offset, indent = _place_for_case(content, selector.functions[name].switch)
    code = f"case target_arch::{choice.arch}: return {value};"
    yield insert_after(content, offset, indent, code, _case_comment(selector.text, choice))


def _case_comment(text: Text, choice: Choice) -> str:
    """Return a comment for a new case that a reader could mistake for one that rocRAND uses."""
    if choice.for_rocrand or _PROVENANCE.search(text.content):
        return ""
    whose = "rocRAND's" if choice.kernels == "rocrand" else "the bundled"
    return f"for reference only; measured with {whose} kernels"


def _replace_value(group: CaseGroup, value: int) -> Edit:
    """Make a group return `value`. A literal keeps its suffix and its parentheses."""
    if not group.expression:  # The group is `case …: break;`.
        end = group.labels[0].tokens[-1].end
        return Edit(end, end, f" return {value};")
    tokens = [token for token in group.expression if token.text not in ("(", ")")]
    if len(tokens) == 1 and (literal := parse_integer(tokens[0].text)):
        return Edit(tokens[0].start, tokens[0].end, f"{value}{literal.suffix}")
    return Edit(group.expression[0].start, group.expression[-1].end, str(value))


def _remove_label(content: str, group: CaseGroup, arch: str) -> Iterator[Edit]:
    """Remove the label of `arch` from a group of several labels, and keep any comments."""
    label = group.label_for(arch)
    # A [[fallthrough]] must directly precede a label, so one is removed with the label.
    fallthrough = group.labels[-2].fallthrough if label is group.labels[-1] else label.fallthrough
    tokens = sorted([*label.tokens, *fallthrough], key=lambda token: token.start)
    start = end = tokens[0].start
    for token in tokens:
        gap = content[end : token.start]
        if gap.strip(" \t"):
            yield remove(content, start, end)
            start = token.start
        end = token.end
    yield remove(content, start, end)


def _place_for_case(content: str, switch: Switch) -> tuple[int, str]:
    """Return the offset and the indentation for a new case, after the last one above `default`.

    Every group ends in `return` or `break`, so none can fall through into the new case.
    """
    offset = switch.brace.end
    if not switch.groups:
        return offset, indent_at(content, switch.brace.start) + "    "
    neighbour = switch.groups[0]
    for group in switch.groups:
        if group.has_default_label:
            break
        if not group.is_conditional:
            offset = group.end
            neighbour = group
    return offset, indent_at(content, neighbour.labels[0].tokens[0].start)
