"""Lists the launch configs that differ between two rocRAND trees, with the effect of each."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ...headers.selector import LAUNCH_VALUES, Selector, parse_selector
from ...model.config_change import ConfigChange
from ...model.errors import TuneError
from ...model.generator import Generator
from ...rocrand.generators import template_of
from ...rocrand.layout import config_folder, header_name
from .caveats import why_header_is_unused
from .tree import Tree

_DEFAULT = "default"

# A value is a number, or the text of an expression that only a compiler can evaluate.
Values = dict[str, int | str]


def config_changes(base: Tree, change: Tree, generator: Generator) -> Iterator[ConfigChange]:
    """Yield the change of the generator's default config, and then that of each architecture."""
    old_configs, new_configs = _configs(base, generator), _configs(change, generator)
    for arch in sorted(old_configs.keys() | new_configs.keys()):
        old = old_configs.get(arch, old_configs[_DEFAULT])
        new = new_configs.get(arch, new_configs[_DEFAULT])
        if old == new:
            continue
        changes_sequence = _changes_sequence(generator, old, new)
        verb = {True: "changes", False: "stays the same", None: "may change"}[changes_sequence]
        orderings = "every ordering's" if arch == _DEFAULT else "the dynamic ordering's"
        effect = f"{orderings} sequence {verb}"
        found = ConfigChange(arch, _text(old), _text(new), effect, changes_sequence is not False)
        reasons = list(why_header_is_unused(change, generator))
        if arch != _DEFAULT and reasons and any(why_header_is_unused(base, generator)):
            effect = f"this has no effect, because {reasons[0]}"
            found = replace(found, effect=effect, changes_sequence=False)
        yield found


def _configs(tree: Tree, generator: Generator) -> dict[str, Values]:
    """Return the values of each architecture that the header names, and those of all others."""
    default: Values = {**tree.default(generator).as_dict()}
    selector = _selector(tree, generator)
    if not selector:
        return {_DEFAULT: default}
    default |= _values_in_header(selector, _DEFAULT)
    configs = {arch: default | _values_in_header(selector, arch) for arch in selector.archs}
    return configs | {_DEFAULT: default}


def _selector(tree: Tree, generator: Generator) -> Selector | None:
    with suppress(TuneError):  # The comparison reports a header that cannot be read.
        if text := tree.text(config_folder(tree.root) / header_name(generator)):
            return parse_selector(text, generator)
    return None


def _values_in_header(selector: Selector, arch: str) -> Values:
    values: Values = {}
    for name, function in selector.functions.items():
        group = function.switch.cases.get(arch)
        if not group:
            continue
        expression = "".join(token.text for token in group.expression)
        if group.is_conditional:
            values[name] = f"({expression}, depending on an #if)"
        elif group.value is not None:
            values[name] = group.value
        elif expression and not expression.startswith("generator_config_defaults"):
            values[name] = f"({expression})"
    return values


def _changes_sequence(generator: Generator, old: Values, new: Values) -> bool | None:
    """Return whether the values depend on this change of the launch, or None if that is unknown."""
    old_threads, old_blocks = old_launch = [old[name] for name in LAUNCH_VALUES]
    new_threads, new_blocks = new_launch = [new[name] for name in LAUNCH_VALUES]
    if generator.declared_in:
        return None
    if old_launch == new_launch:  # Only a parameter differs, and a parameter may do anything.
        return None
    if template_of(generator).counter_words:  # Each value's counter is its index in the sequence.
        return False
    if any(isinstance(value, str) for value in (*old_launch, *new_launch)):
        return None
    if generator.name == "mtgp32":  # Each block is one stream, and its threads write side by side.
        return True
    # The other generators interleave one stream for each thread of the grid.
    return int(old_threads) * int(old_blocks) != int(new_threads) * int(new_blocks)


def _text(values: Values) -> str:
    parameters = (f", {name}={values[name]}" for name in values if name not in LAUNCH_VALUES)
    return f"{values['threads']} × {values['blocks']}{''.join(parameters)}"
