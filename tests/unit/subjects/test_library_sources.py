"""Tests which of a tree's files, definitions and symbols belong to a generator's library."""

import re

import pytest

from pytest_rocrand_tune.rocrand.generators import GENERATORS, source_name
from pytest_rocrand_tune.rocrand.sobol import QUASI_GENERATORS
from pytest_rocrand_tune.subjects.rocrand.cmake import CMakeProject
from pytest_rocrand_tune.subjects.rocrand.sources import (
    library_sources,
    owner_of,
    symbols_of_other_generators,
)

ALL = {**GENERATORS, **QUASI_GENERATORS}
FILES = ["rocrand.cpp", "extra.cpp", "rng/generator_type_xorwow.cpp", "t.S", "t.cpp", "x.hpp"]


def project(text):
    cmake = CMakeProject()
    cmake.read(text)
    return cmake


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('set(S "src/rocrand.cpp")', ["rocrand.cpp"]),
        ("set(S src/rocrand.cpp\r\n  src/extra.cpp) # src/t.cpp", ["extra.cpp", "rocrand.cpp"]),
        ('#[[ set(S src/extra.cpp)\n]] set(S "src/t")', ["t.S"]),
        ("set(S ${CMAKE_CURRENT_SOURCE_DIR}/src/extra.cpp ${OTHERS})", ["extra.cpp"]),
        ("list(APPEND S src/rng/generator_type_${name}.cpp)", ["rng/generator_type_xorwow.cpp"]),
        ("file(GLOB S src/r*.cpp)", ["rocrand.cpp"]),
        ("if(WIN32)\nset(S src/extra.cpp)\nelse()\nset(S src/rocrand.cpp)\nendif()", FILES[:1]),
        ("if(A AND (B OR C))\nset(S src/extra.cpp)\nendif()", ["extra.cpp"]),
        ('option(X "a (b" OFF)\nIF(X)\nset(S src/extra.cpp)\nENDIF()', []),
        ("set(S src/deleted.cpp)", ["deleted.cpp"]),
    ],
)
def test_the_sources_are_those_that_cmake_lists(text, expected):
    assert library_sources(FILES, project(text)) == expected


def test_without_cmake_every_source_counts_and_assembly_replaces_its_twin():
    assert library_sources(FILES, None) == sorted(set(FILES) - {"t.cpp", "x.hpp"})


def test_only_definitions_that_certainly_apply_to_the_library_are_taken():
    cmake = project("""
        target_compile_definitions(rocrand PRIVATE A=1 -DB INTERFACE C PUBLIC "D=$(rm x)" E)
        target_compile_definitions(benchmark PRIVATE F)
        if(UNKNOWN)
          add_compile_definitions(G)
        else()
          add_compile_definitions(H)
        endif()
        if(NOT WIN32)
          add_definitions(-DI)
          target_include_directories(rocrand PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/src/more /usr/x)
        endif()
    """)
    assert cmake.definitions == [
        "NDEBUG",
        "USE_PROF_API=1",
        "rocrand_EXPORTS",
        "A=1",
        "B",
        "E",
        "I",
    ]
    assert cmake.include_folders == ["src/more"]


@pytest.mark.parametrize("name", ALL)
def test_a_file_belongs_to_the_generator_that_it_names(name):
    assert owner_of(f"rng/generator_type_{source_name(ALL[name])}.cpp", []) == name
    assert owner_of(f"rocrand_{source_name(ALL[name])}_precomputed.S", []) == name
    assert owner_of("rocrand_logging.cpp", []) is None


@pytest.mark.parametrize(
    ("generator", "symbol", "may_be_missing"),
    [
        ("xorwow", "_ZTV14generator_typeI25xorwow_generator_templateE", False),
        ("xorwow", "_ZTV14generator_typeI24sobol_generator_templateI1SLb0ELb1EEE", True),
        ("xorwow", "rocrand_log_call", False),
        ("mrg31k3p", "_ZTV22mrg_generator_templateI15mrg32k3a_engineE", True),
        ("mrg32k3a", "_ZTV22mrg_generator_templateI15mrg32k3a_engineE", False),
        ("sobol32", "rocrand_h_sobol32_direction_vectors", False),
        ("sobol32", "rocrand_h_scrambled_sobol32_direction_vectors", True),
        ("sobol64", "_ZTV24sobol_generator_templateI11host_systemILb1EELb1ELb0EE", False),
        ("sobol32", "_ZTV24sobol_generator_templateI11host_systemILb0EELb0ELb1EE", True),
    ],
)
def test_only_other_generators_symbols_may_be_missing(generator, symbol, may_be_missing):
    pattern = symbols_of_other_generators(ALL[generator])
    assert bool(re.fullmatch(pattern, symbol)) == may_be_missing
