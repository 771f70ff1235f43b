"""A parameter of --tune-param must affect the build, and keeps the value that a header gives it."""

from dataclasses import replace

import pytest
from support.own import EXAMPLE
from support.runs import changed_kernels

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.model.generator import Engine
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.output.parameter_table import parameter_rows
from pytest_rocrand_tune.run.planning import check_parameters, make_plan
from pytest_rocrand_tune.subjects.bundled import GENERATORS, Bundled

XORWOW = GENERATORS["xorwow"]
UNROLL = (("UNROLL", (1, 2)),)
USE = "constexpr int unroll = UNROLL;"
HEADER = """namespace rocrand_impl::host {
template<class T> struct generator_config_selector<ROCRAND_RNG_PSEUDO_XORWOW, T> {
%s
}; }
"""
FUNCTION = """__host__ __device__ static constexpr unsigned int get_%s(const target_arch arch) {
    switch(arch) { case target_arch::cpu: return %d; default: return 1; }
}
"""


def plan_with(folder, source, **options):
    """Return a plan for a copy of the bundled kernels with `source` added to xorwow.hpp."""
    changed_kernels(folder, ("xorwow.hpp", "#pragma once", f"#pragma once\n{source}"))
    settings = Settings(arch="cpu", kernels=folder / "my kernels", **options)
    return make_plan(settings, Bundled(settings))


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("VECTOR_PER_THREAD", "", "no source uses VECTOR_PER_THREAD. Did you mean VECTORS_PER"),
        ("UNROLL", "// UNROLL\n/* or\nUNROLL */", "no source uses UNROLL"),
        ("UNROLL", "#ifndef UNROLL\n#define UNROLL 4\n#endif", "no source uses UNROLL.$"),
        ("UNROLL", "#define UNROLL 4", "xorwow.hpp defines UNROLL itself"),
        ("UNROLL", "#ifdef UNROLL\n#undef UNROLL\n#endif\n#define UNROLL 4", "defines UNROLL"),
    ],
)
def test_a_parameter_that_cannot_affect_the_build_is_refused(tmp_path, name, source, message):
    with pytest.raises(TuneError, match=message):
        plan_with(tmp_path, source, param=((name, (1, 2)),))


@pytest.mark.parametrize(
    ("source", "default"),
    [
        ("#ifndef UNROLL\r\n// why\r\n  #  define UNROLL (4u)\r\n#endif", 4),
        ("#if !defined(UNROLL)\n#define UNROLL 8\n#endif", 8),
        ("#ifdef UNROLL\n#else\n#define UNROLL 1\n#endif", 1),
        ("", 1),
    ],
)
def test_a_parameters_default_comes_from_the_source_or_its_first_value(tmp_path, source, default):
    plan = plan_with(tmp_path, f"{source}\n{USE}", param=UNROLL)
    assert plan.default(XORWOW).parameters == (("UNROLL", default),)


def test_every_config_is_built_with_the_value_that_the_header_holds(tmp_path):
    values = {"threads": 64, "blocks": 8, "vectors_per_thread": 4, "unroll": 3}
    (tmp_path / "xorwow_config.hpp").write_text(
        HEADER % "".join(FUNCTION % name_and_value for name_and_value in values.items())
    )
    plan = plan_with(tmp_path, "#pragma unroll", existing=tmp_path, threads=(32,))
    from_header = (("VECTORS_PER_THREAD", 4),)
    assert plan.current_config(XORWOW) == Config(64, 8, from_header)
    searched = plan.configs(plan.space(XORWOW), XORWOW)
    assert {config.parameters for config in searched} == {from_header}
    assert plan.named_configs(XORWOW) == [Config(32, 8, from_header)]


def searched_parameters(plan, name):
    generator = plan.subject.generators[name]
    return {config.parameters for config in plan.configs(plan.space(generator), generator)}


def test_a_parameter_reaches_only_the_generators_that_read_it(tmp_path):
    plan = plan_with(tmp_path, USE, param=UNROLL)
    assert searched_parameters(plan, "xorwow") == {(("UNROLL", 1),), (("UNROLL", 2),)}
    assert searched_parameters(plan, "lfsr113") == {()}
    lfsr113 = GENERATORS["lfsr113"]
    assert plan.named_configs(lfsr113) == plan.references(lfsr113) == [lfsr113.default]
    assert len(plan.named_configs(XORWOW)) == 2


def test_a_parameter_that_no_selected_generator_reads_is_refused(tmp_path):
    plan = plan_with(tmp_path, USE, param=UNROLL)
    check_parameters(plan, ["lfsr113", "xorwow"])
    with pytest.raises(TuneError, match=r"no selected generator reads UNROLL.*\(xorwow\)"):
        check_parameters(plan, ["lfsr113"])


@pytest.mark.parametrize(
    "include",
    ['#include "inner/first.hpp"', '#if UNROLLED\n#  include "inner/first.hpp"\n#endif'],
)
def test_a_users_generator_reads_a_parameter_through_its_includes(tmp_path, include):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/first.hpp").write_text('#include "../second.hpp"')
    (tmp_path / "second.hpp").write_text(USE)
    header = tmp_path / "own.hip"
    header.write_text(f"{include}\n{(EXAMPLE / 'pcg32.hip').read_text()}")
    code = Engine(header, "Pcg32")
    own = replace(XORWOW, name="own", code=code, declared_in=tmp_path / "conftest.py")
    settings = Settings(arch="cpu", param=UNROLL)
    plan = make_plan(settings, Bundled(settings, [XORWOW, own]))
    assert (plan.named_parameters(own), plan.named_parameters(XORWOW)) == (UNROLL, ())


@pytest.mark.parametrize(
    ("include", "is_read"), [("#include WHICH", True), ('/*\n#include "xorwow.hpp"\n*/', False)]
)
def test_an_include_counts_unless_it_is_certain_not_to_read_the_file(tmp_path, include, is_read):
    changes = (("xorwow.hpp", USE), ("lfsr113.hpp", include))
    changed_kernels(tmp_path, *((file, "#pragma once", code) for file, code in changes))
    settings = Settings(arch="cpu", kernels=tmp_path / "my kernels", param=UNROLL)
    plan = make_plan(settings, Bundled(settings))
    assert bool(plan.named_parameters(GENERATORS["lfsr113"])) == is_read


def test_the_resources_are_listed_for_each_value():
    def usage(registers, spilled_bytes, **variant):
        return {"variant": variant, "registers": registers, "spilled_bytes": spilled_bytes}

    variants = [
        usage(30, 0, threads=64, UNROLL=2),
        usage(32, 0, threads=256, UNROLL=2),
        usage(64, 8, threads=64, UNROLL=16),
    ]
    without_parameters = ("lfsr113", "gfx942", [usage(20, 0, threads=64, blocks=8)])
    assert parameter_rows([without_parameters]) == []
    assert parameter_rows([without_parameters, ("xorwow", "gfx942", variants)])[1:] == [
        ["xorwow", "gfx942", "UNROLL=2", "30 to 32", "0"],
        ["xorwow", "gfx942", "UNROLL=16", "64", "8"],
    ]
