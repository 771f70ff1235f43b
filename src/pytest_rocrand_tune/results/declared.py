"""A result says enough of a generator that is not among the usual ones to be read without it."""

from collections.abc import Iterable

from ..model.config import Config
from ..model.generator import Generator, Registry
from ..model.result import Declaration, Result
from ..model.workload import CASES


def declaration_of(generator: Generator) -> Declaration:
    cases = [case.name for case in generator.cases]
    return Declaration(word_bits=generator.word_bits, cases=cases)


def with_declared(generators: Registry, results: Iterable[Result]) -> Registry:
    """The added ones have no code, so nothing can be built of them."""
    known = Registry(generators)
    for result in results:
        if (name := result["generator"]) not in known and (stored := result.get("declaration")):
            default = Config(result["default"]["threads"], result["default"]["blocks"])
            cases = tuple(case for case in CASES if case.name in stored["cases"])
            known[name] = Generator(name, default, cases=cases, word_bits=stored["word_bits"])
    return known
