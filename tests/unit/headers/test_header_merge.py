"""A merge changes what it is asked to and no other byte, or says why it cannot."""

import pytest
from support.header_samples import BLOCKS, THREADS, XORWOW, make_header, merged, parse
from support.results_samples import save

from pytest_rocrand_tune.headers.selector import read_current_config, read_default
from pytest_rocrand_tune.headers.syntax import read_source
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.rocrand.generators import GENERATORS

# These short names keep each row of the tables below on one line.
A, B, C = (f"case target_arch::{arch}:" for arch in ("gfx942", "gfx90a", "gfx908"))
NEW_BLOCKS = BLOCKS.replace("1024", "256")
OLD = f"{A} return 7;"

FILE_STYLES = {
    "unmodified": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed endings": lambda text: text.replace("\n", "\r\n", 9),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip(),
    "tabs": lambda text: text.replace("    ", "\t"),
    "Latin-1 comment": lambda text: "// Andr\udce9\n" + text,
    "attributes on a line": lambda text: text.replace("__device__ ", "__device__\n    "),
    "default on two lines": lambda text: text.replace("default: ", "default:\n                "),
}


@pytest.mark.parametrize("restyle", FILE_STYLES.values(), ids=FILE_STYLES)
def test_a_known_architecture_changes_two_numbers(restyle):
    expected = make_header(THREADS.replace("64", "128"), NEW_BLOCKS)
    assert merged(restyle(make_header())) == restyle(expected)


@pytest.mark.parametrize("restyle", FILE_STYLES.values(), ids=FILE_STYLES)
def test_a_new_architecture_adds_two_lines(restyle):
    case = "\ncase target_arch::gfx950: return "
    expected = make_header(f"{THREADS}{case}128;", f"{BLOCKS}{case}256;")
    assert merged(restyle(make_header()), "gfx950") == restyle(expected)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{A} return 64u;", f"{A} return 128u;"),
        (f"{A} return 0x40UL; // wave", f"{A} return 128UL; // wave"),
        (f"{A} return 0x80;", f"{A} return 0x80;"),
        (f"{A} return 0200;", f"{A} return 0200;"),
        (f"{A} return 1'024;", f"{A} return 128;"),
        (f"{A} return (64);", f"{A} return (128);"),
        (f"{A} return 2 * 32;", f"{A} return 128;"),
        (f"{A} return 2 * 64;", f"{A} return 2 * 64;"),
        (f"{A}\n  return /* 7 */\n  64\n;", f"{A}\n  return /* 7 */\n  128\n;"),
        (f"{A} {{ return 64; }} break;", f"{A} {{ return 128; }} break;"),
        (f"{A} \\\nreturn 64;", f"{A} \\\nreturn 128;"),
        (f"{A} break;", f"{A} return 128; break;"),
        (
            "case host :: target_arch :: gfx942 : return 64 ;",
            "case host :: target_arch :: gfx942 : return 128 ;",
        ),
        (f"{A} return generator_config_defaults<X, T>::threads;", f"{A} return 128;"),
        (f"{B} return wide<T>();\n{OLD}", f"{B} return wide<T>();\n{A} return 128;"),
        (f"// {OLD}\n{A} return 64;", f"// {OLD}\n{A} return 128;"),
        (f"// {OLD}", f"{A} return 128;\n// {OLD}"),
        (f"// goes on \\\n{OLD}", f"{A} return 128;\n// goes on \\\n{OLD}"),
        (f"{B} return 1; /* x\n{OLD} */", f"{B} return 1; /* x\n{OLD} */\n{A} return 128;"),
        (f"#if 0\n{OLD} it's\n#endif", f"{A} return 128;\n#if 0\n{OLD} it's\n#endif"),
        (
            f"#if 0\n{OLD}\n#else\n{A} return 64;\n#endif",
            f"#if 0\n{OLD}\n#else\n{A} return 128;\n#endif",
        ),
        (
            f"#ifdef X\n{B} return 1;\n#else\n{B} return 2;\n#endif",
            f"{A} return 128;\n#ifdef X\n{B} return 1;\n#else\n{B} return 2;\n#endif",
        ),
        (f"{A}\n{B} return 64;", f"{B} return 64;\n{A} return 128;"),
        (f"{B}\n{A} return 64;", f"{B}\nreturn 64;\n{A} return 128;"),
        (f"{B} {A} {C} return 64;", f"{B} {C} return 64;\n{A} return 128;"),
        (f"{A} // MI300\n{B} return 64;", f"// MI300\n{B} return 64;\n{A} return 128;"),
        (f"{A}\n{B} return 128;", f"{A}\n{B} return 128;"),
        (f"{A} [[fallthrough]];\n{B} return 64;", f"{B} return 64;\n{A} return 128;"),
        (f"{B}\n[[fallthrough]];\n{A}\nreturn 64;", f"{B}\nreturn 64;\n{A} return 128;"),
        (f"{B} return 1;\n{A}", f"{B} return 1;\n{A} return 128;"),
    ],
)
def test_hand_written_cases_are_changed_in_their_own_style(before, after):
    once = merged(make_header(before))
    assert once == make_header(after, NEW_BLOCKS)
    assert merged(once) == once


def test_a_switch_on_one_line_stays_on_one_line():
    header = make_header(f"{B} return 1; default: return 2;", default=False)
    assert f"{B} return 1; {A} return 128; default: return 2;" in merged(header)


@pytest.mark.parametrize(
    ("cases", "line", "message"),
    [
        (f"{OLD}\n{OLD}", 16, "gfx942 has a case already"),
        (f"{A} return kThreads;", 15, "no plain unsigned number"),
        (f"{A} return 64 + 1;", 15, "no plain unsigned number"),
        (f"{A} return 4294967296;", 15, "no plain unsigned number"),
        (f"{A} return 089;", 15, "no plain unsigned number"),
        (f"{A} return 64\n{B} return 1;", 16, "expected `;`, not `case`"),
        (f"{A} if(x) return 1;", 15, "expected `return`, not `if`"),
        ("case 942: return 1;", 15, "expected `target_arch::`"),
        ("<<<<<<< HEAD", 15, "expected `case` or `default`"),
        (f"#ifdef X\n{OLD}\n#endif", 16, "depends on an #if"),
        ("/* open", 15, "never closed"),
        ("#if X\n" * 70, 78, "nest deeper"),
        ("".join(f"case target_arch::a{n}: return 1;" for n in range(1001)), 15, "limit of 1000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_case_that_cannot_be_parsed_is_refused_with_its_file_and_line(cases, line, message):
    with pytest.raises(TuneError, match=rf"^xorwow_config.hpp:{line}: .*{message}"):
        merged(make_header(cases))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no specialisation"),
        (make_header(generator=GENERATORS["mtgp32"]), "expected `ROCRAND_RNG_PSEUDO_XORWOW`"),
        (make_header().replace("get_blocks", "blocks"), "no get_blocks"),
        (make_header().replace("get_blocks", "get_threads"), "defined twice"),
        (make_header().replace("switch(arch)", "if(a) return 1; switch(arch)"), "`switch`"),
        (make_header() * 2, "a second selector"),
        (make_header()[:400], "no #endif"),
        (make_header().encode("utf-16"), "UTF-16"),
        ("{" * 100, "nest deeper"),
        ("\n" * 20_001, "limit of 20000 lines"),
        (" " * (2**20 + 1), "limit of 1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_is_not_this_header_is_refused(tmp_path, content, message):
    save(tmp_path / "xorwow_config.hpp", content)
    with pytest.raises(TuneError, match=f"xorwow_config.hpp.*{message}"):
        read_current_config(tmp_path, XORWOW, "gfx942")


def test_an_added_parameter_gets_a_function_with_the_default_from_the_result():
    keys = {"chosen": {"threads": 64, "blocks": 1024, "UNROLL": 4}, "default": {"UNROLL": 2}}
    before = make_header().replace("\n", "\r\n")
    after = merged(before, **keys)
    head, struct_start, tail = before.partition("T>\r\n{\r\n")
    assert after.startswith(head + struct_start)
    assert after.endswith(tail)
    assert "\n" not in after.replace("\r\n", "")
    assert parse(after).case("unroll", "gfx942").value == 4
    assert parse(after).case("unroll", "default").value == 2
    assert merged(after, **keys) == after
    assert parse(merged(after, "gfx908")).case("unroll", "gfx908") is None


def test_a_case_for_a_gpu_that_is_not_amds_gets_a_comment():
    line = "case target_arch::sm_90: return 128; // for reference only; measured with rocRAND's"
    assert line in merged(make_header(), "sm_90")


def test_the_current_config_omits_values_that_fall_back_on_the_default(tmp_path):
    assert read_current_config(tmp_path, XORWOW, "gfx942") == {}
    chosen = {"threads": 64, "blocks": 1024, "Unroll": 4}
    header = make_header(f"{THREADS}\n{C} return 0x10u;", f"{BLOCKS}\n{C}")
    save(tmp_path / "xorwow_config.hpp", merged(header, chosen=chosen))
    assert read_current_config(tmp_path, XORWOW, "gfx942") == {
        name.lower(): value for name, value in chosen.items()
    }
    assert read_current_config(tmp_path, XORWOW, "gfx908") == {"threads": 16}
    assert read_current_config(tmp_path, XORWOW, "gfx950") == {}


def test_the_default_is_read_from_the_folder(tmp_path):
    struct = "struct generator_config_defaults<ROCRAND_RNG_PSEUDO_XORWOW, T>\n{{\n{}\n}};"
    path = tmp_path / "config_defaults.hpp"
    save(path, struct.format("/* threads = 1; */ int blocks{2 * 48}, threads = 192u;"))
    assert read_default(read_source(tmp_path / "config_defaults.hpp"), XORWOW) == Config(192, 96)
    assert read_default(read_source(tmp_path / "config_defaults.hpp"), GENERATORS["mtgp32"]) is None
    save(path, struct.format("int threads = WAVE; int blocks = 1;"))
    with pytest.raises(TuneError, match=r"config_defaults.hpp:3: the default for threads"):
        read_default(read_source(tmp_path / "config_defaults.hpp"), XORWOW)
