"""Tests which headers `publish` writes, which results it refuses, and what it reports."""

import os
import shutil
import subprocess
import sys

import pytest
from support.header_samples import (
    GENERATOR_SOURCE,
    THREADS,
    XORWOW,
    destination,
    make_header,
    make_tree,
    publish_into,
    snapshot,
)
from support.results_samples import make_result, save

from pytest_rocrand_tune.headers.selector import read_current_config
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.rocrand.layout import config_folder, rng_folder


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "rocrand")


def containing(sentences, words):
    return [sentence for sentence in sentences if words in sentence]


def test_eleven_new_headers_take_a_few_lines_of_notes(tmp_path):
    results = [make_result(name, "cpu", kernels="bundled", validated=True) for name in GENERATORS]
    written = publish_into(tmp_path, results)
    assert (len(written.headers), written.errors, written.patch.read_bytes()) == (11, [], b"")
    assert len(written.caveats) == 3
    for words in ("minimal declarations", "bundled kernels were measured", "for reference only"):
        assert containing(written.caveats, words)
    header = written.headers[-1].read_text()
    assert "case target_arch::cpu: return 128;" in header
    assert "Kernels measured: the bundled ones" in header
    assert "Not validated" not in header


def test_a_second_run_merges_into_the_first_and_updates_the_not_validated_comment(tmp_path):
    folder = tmp_path / "config"
    chosen = {"threads": 64, "blocks": 8, "UNROLL": 4}
    first = [make_result(arch="gfx90a", chosen=chosen, default={"UNROLL": 1}), make_result()]
    written = publish_into(tmp_path, first)
    assert containing(
        written.caveats, "On gfx90a the recommended config is not validated for xorwow"
    )
    assert "// Not validated: gfx90a, gfx942\n" in written.headers[0].read_text()
    assert "default: return 1;" in written.headers[0].read_text()
    written = publish_into(tmp_path, [make_result(threads=512, validated=True)], existing=folder)
    assert "// Not validated: gfx90a\n" in written.headers[0].read_text()
    assert read_current_config(folder, XORWOW, "gfx90a") == {
        "threads": 64,
        "blocks": 8,
        "unroll": 4,
    }
    assert read_current_config(folder, XORWOW, "gfx942") == {"threads": 512, "blocks": 256}


def test_no_choice_or_some_cases_give_no_header_and_a_reason(tmp_path):
    results = [
        make_result("mtgp32", chosen=None, decision="Every config crashed."),
        *(make_result(name, complete=False) for name in ("mt19937", "lfsr113")),
        make_result(),
    ]
    written = publish_into(tmp_path, results)
    assert ([path.name for path in written.headers], written.errors) == (["xorwow_config.hpp"], [])
    assert containing(written.notes, "mtgp32 on gfx942: Every config crashed.")
    assert containing(written.notes, "mt19937, lfsr113 on gfx942: Only some of its cases")


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([make_result("mtgp32", threads=512)], "not validated and breaks a limit"),
        ([make_result(arch="gfx942: return 1; //")], "is not an architecture"),
        ([make_result(chosen={"threads": 1, "blocks": 1, "a(){}": 1})], "cannot name"),
        ([make_result(threads="1; evil()")], "not an unsigned"),
    ],
)
def test_a_doubtful_result_never_becomes_code(tmp_path, results, message):
    written = publish_into(tmp_path, results)
    assert written.headers == []
    assert containing(written.errors, message)


def test_a_validated_config_outside_the_limits_is_written(tmp_path):
    assert publish_into(tmp_path, [make_result("lfsr113", blocks=660, validated=True)]).headers


def test_one_header_holds_one_kind_of_kernels(tmp_path):
    written = publish_into(tmp_path, [make_result(), make_result(arch="cpu", kernels="bundled")])
    assert containing(written.errors, "xorwow on cpu: one header cannot hold")
    assert "cpu" not in written.headers[0].read_text()


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ("case target_arch::gfx942 return 1;", "xorwow_config.hpp:15: expected `:`"),
        ("case target_arch::gfx90a: return undeclared;", "xorwow_config.hpp:15:"),
    ],
)
def test_a_bad_header_does_not_affect_the_others(tmp_path, tree, cases, message):
    save(config_folder(tree) / "xorwow_config.hpp", make_header(cases))
    before = snapshot(tree)
    written = publish_into(tmp_path, [make_result(name) for name in GENERATORS], tree)
    assert len(written.headers) == 10
    assert len(written.errors) == 1
    assert str(config_folder(tree) / message) in written.errors[0]
    assert written.patch.read_text().count("diff --git") == 10
    assert snapshot(tree) == before


def test_a_header_that_fails_only_since_the_merge_is_an_error(tmp_path, tree):
    types = rng_folder(tree) / "config_types.hpp"
    save(types, types.read_text().replace("gfx908  = 908", "gfx908  = 942"))
    written = publish_into(tmp_path, [make_result(arch="gfx908")], tree)
    assert written.headers == []
    assert containing(written.errors, "duplicate case value")


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("config/xorwow_config.hpp", "rocrand_impl::host", "old::name", "stale namespace"),
        ("config/xorwow_config.hpp", "gfx90a", "gfx1201", "does not know gfx1201"),
        ("config/config_defaults.hpp", "_XORWOW", "_GONE", "did not compile before the merge"),
        (
            "config/config_defaults.hpp",
            "threads = 256",
            "other = 1",
            "did not compile before the merge",
        ),
    ],
)
def test_falling_back_to_minimal_declarations_is_explained(tmp_path, tree, file, old, new, reason):
    path = rng_folder(tree) / file
    save(path, path.read_text().replace(old, new))
    written = publish_into(tmp_path, [make_result()], tree)
    assert (len(written.headers), written.errors) == (1, [])
    assert (
        reason
        in containing(written.caveats, "of xorwow was compiled only against minimal declarations")[
            0
        ]
    )


def test_no_header_is_written_without_a_compiler(tmp_path):
    written = publish_into(tmp_path, [make_result()], compiler="no-such-compiler")
    assert written.headers == []
    assert containing(written.errors, "no-such-compiler is not an executable")


def test_a_clang_with_a_version_suffix_is_found(tmp_path, monkeypatch):
    wrapper = f'#!/bin/sh\nPATH="{os.environ["PATH"]}" exec "{shutil.which("c++")}" "$@"\n'
    save(tmp_path / "bin" / "clang++-42", wrapper).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert len(publish_into(tmp_path, [make_result()]).headers) == 1


@pytest.mark.parametrize(
    ("old", "new", "obstacle"),
    [
        ("", "", None),
        ("#include", "// #include", "no source file includes the header"),
        ("m_order =", "// m_order =", "never stores it"),
        ("PSEUDO_DYNAMIC", "PSEUDO_BEST", "refuses the dynamic ordering"),
        ("return success", "launch<generate_all<P>>(x); return success", "bound of 256 threads"),
        ("return success", "launch<generate_all<P>, P>(x); return success", None),
    ],
)
def test_a_value_that_cannot_take_effect_is_pointed_out(tmp_path, tree, old, new, obstacle):
    save(rng_folder(tree) / "xorwow.hpp", GENERATOR_SOURCE.replace(old, new))
    notes = publish_into(tmp_path, [make_result(threads=512)], tree).caveats
    matching = containing(notes, "cannot take effect for xorwow")
    assert [obstacle in note for note in matching] == ([True] if obstacle else [])
    assert containing(notes, "only under ROCRAND_ORDERING_PSEUDO_DYNAMIC")
    assert not containing(notes, "minimal")


def test_a_parameter_that_nothing_reads_is_pointed_out(tmp_path, tree):
    result = make_result(chosen={"threads": 64, "blocks": 8, "UNROLL": 4})
    notes = publish_into(tmp_path, [result], tree).caveats
    assert containing(notes, "no source file calls get_unroll")
    assert containing(notes, "no default for unroll")


def test_requests_that_would_harm_a_tree_are_refused_before_measuring(tmp_path, tree):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    publish_into(ours, [make_result(arch="cpu", kernels="bundled")])
    publish_into(theirs, [make_result()])
    for kernels, arch, places, message in [
        ("bundled", "gfx942", {"tree": tree}, "bundled kernels cannot change"),
        ("bundled", "gfx942", {"in_place": True}, "bundled kernels cannot change"),
        ("bundled", "cpu", {"existing": config_folder(tree)}, "bundled kernels cannot change"),
        ("bundled", "cpu", {"existing": theirs / "config"}, "bundled kernels cannot change"),
        ("rocrand", "gfx942", {"existing": ours / "config"}, "must not be mixed"),
        ("rocrand", "gfx942", {"in_place": True}, "needs a rocRAND tree"),
        ("rocrand", "sm_90", {"in_place": True, "tree": tree}, "for reference only"),
    ]:
        with pytest.raises(TuneError, match=message):
            destination(tmp_path, kernels=kernels, **places).check(arch)
    destination(tmp_path, existing=ours / "config").check("cpu", "bundled")
    written = publish_into(tmp_path, [make_result(kernels="bundled")], tree)
    assert (written.headers, written.patch) == ([], None)
    assert containing(written.errors, "bundled kernels cannot change")


def test_each_architecture_whose_config_breaks_a_limit_is_given_with_it(tmp_path, tree):
    save(config_folder(tree) / "xorwow_config.hpp", make_header(THREADS.replace("32", "2048")))
    ((arch, config, sentence),) = destination(tmp_path, tree).broken_limits(XORWOW, XORWOW.default)
    assert (arch, config) == ("gfx90a", Config(2048, 2048))
    assert "xorwow_config.hpp gives gfx90a 2048 x 2048, which breaks a limit" in sentence


def test_an_output_folder_inside_the_tree_is_not_a_way_to_write_it(tree):
    with pytest.raises(TuneError, match="only written in place"):
        publish_into(rng_folder(tree), [make_result(arch="sm_90")])


def test_headers_and_results_import_nothing_heavy():
    code = (
        "import sys, pytest_rocrand_tune.commands.generate\n"
        "print(sorted({'pytest', 'numpy', 'kernel_tuner'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
