"""Finds out how far each changed line got in the builds of one generator for one target."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ..build.recipe import Recipe
from ..device.line_counts import Position, Region, Regions
from ..run.generator_run import GeneratorRun
from ..run.outcome import LineReach, Reach, Side
from ..run.scheduler import Task
from .branches import Branch, branches_taken
from .edits import Edits, edits_of
from .source import Token

# These do nothing themselves, and the compiler may put them into the region of either neighbour.
_PUNCTUATION = {b"{", b"}", b";", b"else", b"\n"}


@dataclass(frozen=True)
class CompiledLines:
    """The changed lines of one side that some builds compile."""

    # Each file and line has the positions that must be executed. A declaration has none.
    positions: dict[tuple[str, int], set[Position]]
    public_files: frozenset[str]
    in_device_functions: frozenset[tuple[str, int]]

    @classmethod
    def find(
        cls, run: GeneratorRun, recipes: Iterable[Recipe], side: Side, files: Collection[str]
    ) -> Task["CompiledLines"]:
        """Ask the preprocessor which of a side's changed lines in `files` the recipes compile."""
        edits = edits_of(run.plan)
        asked = frozenset(
            branch for branch in changed_branches(edits, side) if branch.file in files
        )
        taken = yield from branches_taken(run.builder, recipes, asked)
        positions = {}
        in_device_functions = set()
        for file, edit in edits.by_file.items():
            for tokens in (line.of(side) for line in edit.lines):
                if tokens and Branch(file, tokens[0].branch) in taken:
                    positions[file, tokens[0].line] = _positions_to_run(tokens)
                    if all(token.is_in_device_function for token in tokens):
                        in_device_functions.add((file, tokens[0].line))
        public_files = frozenset(filter(run.plan.subject.is_public_header, edits.by_file))
        return cls(positions, public_files, frozenset(in_device_functions))

    @property
    def need_running(self) -> bool:
        return any(self.positions.values())

    def public(self) -> "CompiledLines":
        """Return only the lines of public headers."""
        lines = {key: value for key, value in self.positions.items() if key[0] in self.public_files}
        return replace(self, positions=lines)

    def any_within(self, regions: Regions) -> bool:
        """Return True if any of the lines has code in a region that counts as run."""
        return any(
            has_run(regions.get(file, []), position)
            for (file, _), positions in self.positions.items()
            for position in positions
        )

    def reach(self, otherwise: Reach, regions: Sequence[Regions] = ()) -> LineReach:
        """Rate a line as covered if all its code is in regions that ran, or else `otherwise`."""
        reach: LineReach = {}
        for (file, line), positions in self.positions.items():
            in_file = [of_build.get(file, []) for of_build in regions]
            is_covered = all(
                any(has_run(functions, position) for functions in in_file) for position in positions
            )
            reach.setdefault(file, {})[line] = Reach.COVERED if is_covered else otherwise
        return reach

    def without_running(self, *, is_code_equal: bool) -> LineReach:
        """Rate the lines by the builds alone.

        Equal code proves a library's private lines harmless. An application may call a public
        header's function in ways that our builds do not.
        """
        if not is_code_equal:
            return self.reach(Reach.ONLY_COMPILED)
        return self.reach(Reach.SAME_CODE) | self.public().reach(Reach.ONLY_COMPILED)

    def with_equal_device_code(self) -> LineReach:
        """Rate the lines by equal machine code for a GPU, which says nothing about host code."""
        reach = self.without_running(is_code_equal=True)
        for (file, line), positions in self.positions.items():
            if positions and (file, line) not in self.in_device_functions:
                reach[file][line] = Reach.ONLY_COMPILED
        return reach


def changed_branches(edits: Edits, side: Side) -> frozenset[Branch]:
    """Return the branches that hold a side's changed tokens."""
    return frozenset(
        Branch(file, token.branch)
        for file, edit in edits.by_file.items()
        for token in edit.changed_tokens(side)
    )


def has_run(functions: Iterable[Sequence[Region]], position: Position) -> bool:
    """Return True if a position ran in any instantiation of the innermost function around it.

    The regions of a function also span the lambdas in it, which are functions of their own.
    """
    answers = []
    for regions in functions:
        if around := [region for region in regions if region.start <= position < region.end]:
            innermost = max(around, key=lambda region: (region.start, _negated(region.end)))
            answers.append((min(region.start for region in around), innermost.has_run))
    return max(answers, default=(None, False))[1]


def _negated(position: Position) -> Position:
    return -position[0], -position[1]


def _positions_to_run(tokens: Sequence[Token]) -> set[Position]:
    meaningful = [token for token in tokens if token.text not in _PUNCTUATION]
    return {token.runs_at for token in meaningful or tokens if token.runs_at}
