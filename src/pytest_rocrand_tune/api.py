"""The public types for implementing the hook `pytest_rocrand_tune_generators`.

docs/own-generators.md describes them.
"""

from .model.config import Config
from .model.generator import Class, Engine, Generator, Limit, Template
from .model.workload import Case

__all__ = ["Case", "Class", "Config", "Engine", "Generator", "Limit", "Template"]
