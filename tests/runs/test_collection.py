"""The items have stable ids and can be selected. Without a mode, the plugin does nothing."""

import pytest

NORMAL_ID = "rocrand_tune::test_generator[mtgp32-float-log_normal]"


def collected(run, *options):
    """Return the ids of the items that these options select."""
    lines = run("--tune", "--collect-only", "-q", *options).pytest.outlines
    return [line for line in lines if "::" in line]


def test_there_are_145_items_with_the_same_ids_in_any_folder(run, pytester, monkeypatch):
    pytester.makeini("[pytest]\npython_functions = check_*")
    pytester.makepyfile(test_theirs="def check_theirs(): assert False")
    ids = collected(run)
    monkeypatch.chdir(pytester.mkdir("deeper"))
    assert collected(run) == ids
    assert len(set(ids)) == 145
    assert NORMAL_ID in ids
    assert not (pytester.path / "tune-output").exists()


@pytest.mark.parametrize(
    ("selection", "count"),
    [
        (["-k", "philox4x32_10 or threefry2x32_20 or three_fry4_64_20"], 13 + 13 + 14),
        (["--strict-markers", "-m", "normal and xorwow or uint64"], 3 + 2),
        ([NORMAL_ID], 1),
    ],
)
def test_items_are_selected_by_keyword_marker_or_id(run, selection, count):
    assert len(collected(run, *selection)) == count


def test_an_unknown_item_is_an_error(run):
    run("--tune", "--collect-only", "rocrand_tune::nothing").assert_refused("there is no item")


def test_without_a_mode_the_plugin_does_nothing(workplace, pytester):
    pytester.makepyfile(
        """
        import sys

        def test_nothing_heavy_is_loaded():
            assert "pytest_rocrand_tune.plugin" in sys.modules
            assert not {"numpy", "kernel_tuner", "scipy", "matplotlib"} & set(sys.modules)
        """
    )
    done = pytester.runpytest_subprocess("--tune-threads=64", "-p", "no:hypothesispytest")
    done.assert_outcomes(passed=1)
    assert not (pytester.path / "tune-output").exists()


PROJECT_CONFTEST = """
def pytest_addoption(parser):
    parser.addoption("--arch", default="their default")
    parser.addoption("--tune", action="store_true")
    parser.addini("compile_only", "theirs", default="yes")
"""


@pytest.mark.parametrize("folder", [".", "deep/er"])
def test_a_project_keeps_its_own_options(workplace, pytester, folder):
    (workplace / folder).mkdir(parents=True, exist_ok=True)
    (workplace / folder / "conftest.py").write_text(PROJECT_CONFTEST)
    if folder == ".":
        given, arch = ["--arch", "arm64", "--tune"], "arm64"
    else:
        # pytest loads a deeper conftest.py only during collection, too late to parse its options.
        given, arch = [], "their default"
    (workplace / folder / "test_theirs.py").write_text(
        f"def test_it(pytestconfig): assert pytestconfig.getoption('arch') == {arch!r}"
    )
    pytester.runpytest_subprocess(*given).assert_outcomes(passed=1)


def test_a_mode_works_beside_a_projects_own_arch(run, workplace):
    (workplace / "conftest.py").write_text(PROJECT_CONFTEST)
    assert run("--validate-only", "--collect-only", "-q").text.count("::") == 145
    run("--validate-only", "--arch=z80").assert_refused("'z80' is not an architecture")


def test_without_a_mode_no_private_api_is_called(run, pytester):
    pytester.makeconftest(
        """
        import sys, pytest

        def refuse_private_names(self, name):
            caller = sys._getframe(1).f_globals["__name__"]
            assert not (name.startswith("_") and caller.startswith("pytest_rocrand_tune")), name
            return object.__getattribute__(self, name)

        pytest.Config.__getattribute__ = pytest.Parser.__getattribute__ = refuse_private_names
        """
    )
    pytester.makepyfile("def test_theirs(): pass")
    assert run().counts == (1, 0)


def test_a_folder_after_an_option_is_not_taken_for_tests(run, workplace):
    (workplace / "out").mkdir()
    (workplace / "out/conftest.py").write_text("1 / 0")
    assert len(collected(run, "--tune-output", "out")) == 145


def test_the_help_lists_the_options(run):
    assert "--tune-max-regression=PERCENT" in run("--help").text
