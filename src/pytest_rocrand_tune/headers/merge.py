"""Puts chosen values into a header and changes no other byte, or writes a new header."""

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
from .selector import Group, Selector, Switch, parse_selector
from .syntax import Edit, apply, indent_at, insert_after, integer, line_end, newline_at, remove


@dataclass(frozen=True)
class Choice:
    generator: Generator
    arch: str
    kernels: Kernels
    validated: bool
    values: dict[str, int]  # by lower-case name
    defaults: dict[str, int]  # of the added parameters, where the result gives them

    @property
    def for_rocrand(self) -> bool:
        return self.kernels == "rocrand" and platform_of(self.arch) == "amd"

    def default(self, name: str) -> int:
        return self.defaults.get(name, self.values[name])


def choice_of(result: Result, generators: Registry) -> Choice:
    """Every name and number that becomes code passes here, wherever the result came from."""
    generator = generators[result["generator"]]
    config = Config.from_dict(result["chosen"] or {})
    given = result.get("default", {})
    defaults = {
        check_parameter_name(name).lower(): given.get(name) for name, _ in config.parameters
    }
    known = {name: value for name, value in defaults.items() if value is not None}
    values = {name.lower(): value for name, value in config.as_dict().items()}
    if any(
        type(v) is not int or not 0 <= v <= MAX_VALUE for v in [*values.values(), *known.values()]
    ):
        raise TuneError("a value is not an unsigned 32-bit number.")
    validated = result.get("validated", False)
    # With --tune-ignore-limits, validation alone judges a config.
    if not validated and (limit := generator.broken_limit(config)):
        raise TuneError(f"{config} was not validated and breaks a limit: {limit}.")
    return Choice(
        generator, parse_arch(result["arch"]), result["kernels"], validated, values, known
    )


KERNELS_LINE: dict[Kernels, str] = {
    "rocrand": "// Kernels measured: rocRAND's own.",
    "bundled": "// Kernels measured: the bundled ones, not rocRAND's. Keep this out of its source.",
}
_KERNELS = re.compile(
    r"(// Kernels measured: (rocRAND|the bundled)[^\r\n]*)"
    r"(?:(?:\r\n?|\n)// Not validated: ([^\r\n]*))?"
)


def kernels_of(text: Text) -> Kernels | None:
    """Whose kernels the header's values are for, if it says so or carries rocRAND's notice."""
    if match := _KERNELS.search(text.content):
        return "rocrand" if match[2] == "rocRAND" else "bundled"
    return "rocrand" if "Advanced Micro Devices" in text.content else None


def case_comment(text: Text, choice: Choice) -> str:
    """For a new case in someone else's header, if a reader would take it for what it is not."""
    if choice.for_rocrand or _KERNELS.search(text.content):
        return ""
    whose = "rocRAND's" if choice.kernels == "rocrand" else "the bundled"
    return f"for reading only; measured with {whose} kernels"


def mark_unvalidated(text: Text, choices: Sequence[Choice]) -> Text:
    """Bring the list of architectures that were not validated up to date, in our own headers."""
    match = _KERNELS.search(text.content)
    if not match:
        return text
    archs = set(re.findall(r"\w+", match[3] or "")) - {choice.arch for choice in choices}
    archs |= {choice.arch for choice in choices if not choice.validated}
    lines = match[1]
    if archs:
        lines += f"{newline_at(text.content, match.start())}// Not validated: "
        lines += ", ".join(sorted(archs))
    return Text(text.path, text.content[: match.start()] + lines + text.content[match.end() :])


_YEARS = re.compile(
    r"Copyright +(?:\(c\) +)?(?P<first>\d{4})(?:-(?P<last>\d{4}))?(?=,? +Advanced +Micro +Devices)",
    re.IGNORECASE,
)


def with_current_year(text: Text) -> Text:
    year = date.today().year

    def extend(notice: re.Match[str]) -> str:
        if int(notice["last"] or notice["first"]) >= year:
            return notice[0]
        return f"{notice.string[notice.start() : notice.end('first')]}-{year}"

    return Text(text.path, _YEARS.sub(extend, text.content))


NAMESPACE = "rocrand_impl::host"


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.hpp.jinja").render(values, enum_name=enum_name)


def names_in(choices: Sequence[Choice]) -> list[str]:
    return list(dict.fromkeys(name for choice in choices for name in choice.values))


def render_function(name: str, choices: Sequence[Choice]) -> str:
    default = next(choice.default(name) for choice in choices if name in choice.values)
    return render("function", name=name, choices=choices, default=default).rstrip()


def render_header(choices: Sequence[Choice], namespace: str = NAMESPACE) -> str:
    return render(
        "config",
        generator=choices[0].generator,
        kernels_line=KERNELS_LINE[choices[0].kernels],
        namespace_name=namespace,
        functions=[render_function(name, choices) for name in names_in(choices)],
    )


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
