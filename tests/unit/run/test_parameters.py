"""A parameter must be able to act, and a header's value of one is the one that is built."""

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
def test_a_parameter_that_cannot_act_is_refused(tmp_path, name, source, message):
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
def test_a_parameter_that_can_act_has_a_default(tmp_path, source, default):
    plan = plan_with(tmp_path, source, param=(("UNROLL", (1, 2)),))
    assert plan.default(XORWOW).parameters == (("UNROLL", default),)


def test_every_config_is_built_with_the_value_that_the_header_holds(tmp_path):
    values = {"threads": 64, "blocks": 8, "vectors_per_thread": 4, "gone": 3}
    (tmp_path / "xorwow_config.hpp").write_text(
        HEADER % "".join(FUNCTION % x for x in values.items())
    )
    plan, held = (
        plan_with(tmp_path, "", existing=tmp_path, threads=(32,)),
        (("VECTORS_PER_THREAD", 4),),
    )
    assert plan.current_config(XORWOW) == Config(64, 8, held)
    assert {x.parameters for x in plan.configs(plan.space(XORWOW), XORWOW)} == {held}
    assert plan.named_configs(XORWOW) == [Config(32, 8, held)]
