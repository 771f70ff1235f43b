"""All that the hook `pytest_rocrand_tune_generators` needs. docs/own-generators.md describes it."""

from .model.case import Case
from .model.code import Class, Engine, Template
from .model.config import Config
from .model.generator import Generator, Limit

__all__ = ["Case", "Class", "Config", "Engine", "Generator", "Limit", "Template"]
