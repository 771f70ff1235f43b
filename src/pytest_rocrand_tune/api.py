"""All that the hook `pytest_rocrand_tune_generators` needs. docs/own-generators.md describes it."""

from .model.config import Config
from .model.generator import Class, Engine, Generator, Limit, Template
from .model.workload import Case

__all__ = ["Case", "Class", "Config", "Engine", "Generator", "Limit", "Template"]
