"""What a reader should know about the values in the headers before trusting them."""

from pathlib import Path

from ....model.arch import platform_of
from ..tree import DYNAMIC, Tree
from .effect import obstacles
from .merge import Choice
from .messages import Messages

ORDERING = (
    f"rocRAND uses tuned values only under {DYNAMIC}. A new value changes that ordering's "
    "sequences, for each generator whose output depends on its config. Other orderings stay as "
    "they are."
)


def add_caveats(choices: list[Choice], root: Path | None, notes: Messages) -> None:
    tree = Tree(root) if root else None
    for choice in choices:
        name, arch = choice.generator.name, choice.arch
        if not choice.validated:
            notes.add(
                f"On {arch} the choice is not validated for ",
                name,
                ": nothing shows that its output is right. Check it with `pytest --validate-only`.",
            )
        for parameter in choice.values.keys() - {"threads", "blocks"} - choice.defaults.keys():
            notes.add(
                f"The results give no default for {parameter} (",
                name,
                f"), so a new get_{parameter} returns the chosen value for every architecture.",
            )
        if choice.kernels == "bundled":
            notes.add(
                "The bundled kernels were measured, so these values say nothing of rocRAND's."
            )
        if platform_of(arch) != "amd":
            notes.add(
                "Values for ",
                arch,
                " are for reading only: they never enter a rocRAND tree or a patch.",
            )
        elif choice.for_rocrand:
            notes.add(ORDERING)
        if tree and (found := list(obstacles(tree, choice))):
            notes.add(
                "In this tree, a tuned value cannot take effect for ",
                name,
                f": {'; '.join(found)}.",
            )
