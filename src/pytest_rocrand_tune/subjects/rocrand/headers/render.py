"""Writes new headers, and new functions for old ones, from the templates."""

from collections.abc import Sequence
from functools import cache

import jinja2

from ..layout import enum_name
from .choice import Choice
from .provenance import KERNELS_LINE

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
