"""A parameter of --tune-param must affect the build, and keeps the value that a header gives it."""

import pytest
from support.runs import changed_kernels

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.bundled import GENERATORS, Bundled

XORWOW = GENERATORS["xorwow"]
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
        ("constexpr int unroll = UNROLL;", 1),
    ],
)
def test_a_parameters_default_comes_from_the_source_or_its_first_value(tmp_path, source, default):
    plan = plan_with(tmp_path, source, param=(("UNROLL", (1, 2)),))
    assert plan.default(XORWOW).parameters == (("UNROLL", default),)


def test_every_config_is_built_with_the_value_that_the_header_holds(tmp_path):
    values = {"threads": 64, "blocks": 8, "vectors_per_thread": 4, "gone": 3}
    (tmp_path / "xorwow_config.hpp").write_text(
        HEADER % "".join(FUNCTION % name_and_value for name_and_value in values.items())
    )
    plan = plan_with(tmp_path, "", existing=tmp_path, threads=(32,))
    from_header = (("VECTORS_PER_THREAD", 4),)
    assert plan.current_config(XORWOW) == Config(64, 8, from_header)
    searched = plan.configs(plan.space(XORWOW), XORWOW)
    assert {config.parameters for config in searched} == {from_header}
    assert plan.named_configs(XORWOW) == [Config(32, 8, from_header)]
