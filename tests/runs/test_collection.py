"""The items, their ids and their selection; and a plugin that is idle without a mode."""

import pytest

NORMAL_ID = "rocrand_tune::test_generator[mtgp32-float-log_normal]"


def collected(run, *options):
    lines = run("--tune", "--collect-only", "-q", *options).pytest.outlines
    return [line for line in lines if "::" in line]


def test_there_are_145_items_with_the_same_ids_in_any_folder(run, pytester, monkeypatch):
    pytester.makeini("[pytest]\npython_functions = check_*")
    pytester.makepyfile(test_theirs="def check_theirs(): assert False")
    here = collected(run)
    monkeypatch.chdir(pytester.mkdir("deeper"))
    assert collected(run) == here
    assert len(set(here)) == 145
    assert NORMAL_ID in here
    assert not (pytester.path / "tune-output").exists()


@pytest.mark.parametrize(
    ("selection", "count"),
    [
        (["-k", "philox4x32_10 or threefry2x32_20 or three_fry4_64_20"], 13 + 13 + 14),
        (["--strict-markers", "-m", "normal and xorwow or uint64"], 3 + 2),
        ([NORMAL_ID], 1),
    ],
)
def test_selection(run, selection, count):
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
