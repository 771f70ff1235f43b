"""What a header needs from one result."""

from dataclasses import dataclass

from ....model.arch import parse_arch, platform_of
from ....model.config import MAX_VALUE, Config, check_parameter_name
from ....model.errors import TuneError
from ....model.generator import Generator, Registry
from ....model.result import Kernels, Result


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
