"""A parameter's function must not change how rocRAND's own scripts read threads and blocks."""

import re

import pytest
from support.header_samples import make_header, make_tree, merged, parse, publish_into
from support.results_samples import make_result, save

from pytest_rocrand_tune.rocrand.layout import config_folder

SAMPLE_VALUES = {
    "get_threads": {"gfx942": 64, "gfx90a": 32},
    "get_blocks": {"gfx942": 1024, "gfx90a": 2048},
}
UNROLL = """\
    // Tuned with --tune-param.
    __host__ __device__ static constexpr unsigned int get_unroll(const target_arch arch)
    {
        switch(arch)
        {
            case target_arch::gfx942: return 4;
            default: return 2;
        }
    } // unroll
"""


def read_like_rocrands_scripts(header):
    """Model those scripts: a case belongs to whichever of the two names was mentioned last."""
    values = {}
    _, *sections = re.split("(get_threads|get_blocks)", header)
    for name, text in zip(sections[::2], sections[1::2], strict=True):
        cases = re.findall(r"case target_arch::(\w+): return (\d+);", text)
        values.setdefault(name, {}).update((arch, int(value)) for arch, value in cases)
    return values


def config_with(**parameters):
    """Return the keys of a result that adds parameters to the sample's values for gfx942."""
    return {"chosen": {"threads": 64, "blocks": 1024, **parameters}}


def with_last(code):
    """Return the sample header with `code` after get_blocks, as earlier releases wrote it."""
    return make_header().replace("    }\n};", f"    }}\n\n{code}}};")


def with_first(code):
    return make_header().replace("T>\n{\n", f"T>\n{{\n{code}\n")


def warnings_in(written):
    return [note for note in written.caveats if "would misread" in note]


def test_the_model_takes_a_parameter_after_get_blocks_for_the_grid_size():
    assert read_like_rocrands_scripts(make_header()) == SAMPLE_VALUES
    assert read_like_rocrands_scripts(with_last(UNROLL))["get_blocks"]["gfx942"] == 4


def test_parameters_that_are_added_to_a_header_are_not_read_as_threads_or_blocks():
    once = merged(make_header(), **config_with(UNROLL=4))
    twice = merged(once, **config_with(UNROLL=8, DEPTH=3))
    assert read_like_rocrands_scripts(once) == SAMPLE_VALUES
    assert read_like_rocrands_scripts(twice) == SAMPLE_VALUES
    assert list(parse(twice).functions) == ["unroll", "depth", "threads", "blocks"]
    assert parse(twice).case("unroll", "gfx942").value == 8


def test_a_new_header_has_its_parameters_first(tmp_path):
    written = publish_into(tmp_path, [make_result(**config_with(UNROLL=4))])
    header = written.headers[0].read_text()
    expected = {"get_threads": {"gfx942": 64}, "get_blocks": {"gfx942": 1024}}
    assert read_like_rocrands_scripts(header) == expected
    assert parse(header).case("unroll", "gfx942").value == 4
    assert warnings_in(written) == []


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("parameters", [{}, {"UNROLL": 4}], ids=["not tuned again", "tuned again"])
def test_a_merge_moves_a_parameter_that_is_after_get_blocks(newline, parameters):
    before = with_last(UNROLL).replace("\n", newline)
    after = merged(before, **config_with(**parameters))
    assert after == with_first(UNROLL).replace("\n", newline)
    assert read_like_rocrands_scripts(after) == SAMPLE_VALUES
    assert merged(after, **config_with(**parameters)) == after


@pytest.mark.parametrize(
    "before",
    [
        with_last(UNROLL + "\n" + UNROLL.replace("unroll", "depth")),
        with_last(UNROLL.replace("} // unroll\n", "}")).replace(
            "    }\n\n    //", "    } // x\n//"
        ),
        with_last(UNROLL).replace("T>\n{\n", "T> {"),
        with_last(f"    static constexpr int helper() {{ return 1; }}\npublic:\n{UNROLL}"),
        make_header().replace("    }\n\n", f"    }}\n\n{UNROLL}\n"),
    ],
    ids=["two", "code after it", "code after the brace", "after other members", "before blocks"],
)
def test_a_header_compiles_with_all_its_values_after_a_move(tmp_path, before):
    tree = make_tree(tmp_path / "rocrand")
    header = save(config_folder(tree) / "xorwow_config.hpp", before)
    written = publish_into(tmp_path, [make_result(**config_with())], tree, in_place=True)
    assert (written.errors, warnings_in(written)) == ([], [])
    assert parse(header.read_text()).known_values() == parse(before).known_values()
    assert read_like_rocrands_scripts(header.read_text()) == SAMPLE_VALUES


@pytest.mark.parametrize(
    ("before", "parameter"),
    [
        (make_header(), "BLOCKS_PER_ROW"),
        (make_header(), "THREADS_PER_ROW"),
        (make_header(), "TARGET_BLOCKS"),
        ("// See get_blocks.\n" + make_header(), "UNROLL"),
        (with_last(f"#define WIDE 1\n{UNROLL}"), "UNROLL"),
    ],
    ids=["blocks in name", "threads in name", "inside a word", "in a comment", "under a directive"],
)
def test_a_parameter_without_a_safe_place_is_written_with_a_warning(tmp_path, before, parameter):
    tree = make_tree(tmp_path / "rocrand")
    save(config_folder(tree) / "xorwow_config.hpp", before)
    written = publish_into(tmp_path, [make_result(**config_with(**{parameter: 8}))], tree)
    (warning,) = warnings_in(written)
    assert f"get_{parameter.lower()} in the header of xorwow" in warning
    assert parse(written.headers[0].read_text()).case(parameter.lower(), "gfx942").value == 8


def test_a_parameter_with_an_unsafe_name_does_not_endanger_the_others():
    once = merged(make_header(), **config_with(BLOCKS_PER_ROW=2, UNROLL=4))
    twice = merged(once, **config_with(WIDTH=3))
    assert list(parse(twice).functions) == [
        "unroll",
        "width",
        "blocks_per_row",
        "threads",
        "blocks",
    ]
