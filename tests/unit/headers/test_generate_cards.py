"""`generate` chooses one value for several cards, within the limits. All times are made up."""

import json
import shlex
from pathlib import Path

import pytest
from support.generating import generate_fixture, values  # noqa: F401
from support.header_samples import make_tree, snapshot
from support.results_samples import make_cache, make_result, save

from pytest_rocrand_tune.rocrand.layout import config_folder

OLD, A, B, BOTH = (256, 512), (128, 304), (128, 228), (512, 512)
CASES = ("float-uniform", "uint32-poisson")
PASSED = {"name": "mean", "verdict": "pass", "figure": 0.5, "seen": "", "expected": ""}


def config(pair):
    return {"threads": pair[0], "blocks": pair[1]}


def tuned(card, chosen, times, *, checked=(), finalists=(), current_config=OLD, **keys):
    """Save one card's result. `times` has each config's two times, or None if it is invalid."""
    entries = [
        config(pair)
        | (
            {"status": "ok", "score": 1.0, "cases": cases(ms)}
            if ms
            else {"status": "invalid_output", "reason": "wrong", "cases": {}}
        )
        for pair, ms in ({current_config: (1, 1)} | times).items()
    ]
    finals = {pair: times.get(pair, (1, 1)) for pair in (current_config, chosen, *finalists)}
    result = make_result(
        chosen=config(chosen),
        configs=entries,
        incumbent=config(current_config),
        validated=True,
        validations=[
            {"config": config(pair), "cases": {name: [PASSED] for name in CASES}}
            for pair in (current_config, chosen, *checked)
        ],
        finalists=[
            {"config": config(pair), "score": 1, "cases": cases(ms)} for pair, ms in finals.items()
        ],
        device={"name": card, "compute_units": 304, "wave_size": 64, "driver": ""},
    )
    return save(Path(f"in/{card}/xorwow_gfx942.json"), result | keys)


def cases(ms):
    return {name: {"ms": case_ms, "bytes": 2**27} for name, case_ms in zip(CASES, ms, strict=True)}


def two_cards(both_on_a=(0.85, 0.85), **keys):
    tuned("MI300X", A, {A: (0.8, 0.8), B: (0.99, 0.99), BOTH: (0.85, 0.85)}, **keys)
    tuned("MI300A", B, {A: (0.98, 0.98), B: (0.8, 0.8), BOTH: both_on_a}, **keys)


def test_the_best_mean_wins_and_is_not_called_validated(generate):
    two_cards()
    status, out, _ = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (0, BOTH)
    assert "xorwow on gfx942: 512 x 512 (not validated)\n" in out
    for card in ("MI300A", "MI300X"):
        assert f"  {card}: +17.6% over 256 x 512, not validated, not timed in the finals.\n" in out
    assert "on MI300A and on MI300X: pytest --tune -m xorwow --tune-threads=512 --tune-b" in out
    assert "// Not validated: gfx942" in Path("out/xorwow_config.hpp").read_text()


def test_a_value_that_every_card_has_confirmed_needs_no_command(generate):
    two_cards(checked=[BOTH], finalists=[BOTH])
    _, out, _ = generate("-i", "in", "-o", "out")
    assert (values("out"), "not validated" in out, "pytest" in out) == (BOTH, False, False)
    assert "Not validated" not in Path("out/xorwow_config.hpp").read_text()


def test_validation_on_one_card_does_not_count_for_another(generate):
    two_cards(both_on_a=None)
    _, out, _ = generate("-i", "in", "-o", "out")
    assert values("out") == A
    assert "128 x 304 (not validated)" in out
    assert "MI300X: +25.0% over 256 x 512, validated, timed in the finals." in out
    assert "run this on MI300A: pytest" in out


@pytest.mark.parametrize(("words", "expected"), [((), A), (("--max-regression=5%",), BOTH)])
def test_the_limit_holds_on_each_card(generate, words, expected):
    two_cards(both_on_a=(0.5, 1.04))
    assert (generate("-i", "in", "-o", "out", *words)[0], values("out")) == (0, expected)


def test_the_current_config_is_kept_if_the_mean_gain_is_slight(generate):
    tuned("MI300X", A, {A: (0.99, 0.99)})
    tuned("MI300A", OLD, {A: (1, 1)})
    _, out, _ = generate("-i", "in", "-o", "out")
    assert values("out") == OLD
    assert "MI300X: the current config is kept, validated, timed in the finals." in out


@pytest.mark.parametrize(
    ("tuned_with", "words", "expected"),
    [
        (None, (), B),
        (None, ("--max-regression=9",), A),
        (9, (), A),
        (9, ("--max-regression=3",), B),
    ],
)
def test_one_cards_choice_is_held_to_the_limit_too(generate, tuned_with, words, expected):
    warning = "xorwow: 128 x 304 slows uint32-poisson by 8.0%."
    times = {A: (0.5, 1.08), B: (0.9, 1.02)}
    tuned("MI300X", A, times, options={"max_regression": tuned_with}, warnings=[warning])
    status, out, _ = generate("-i", "in", "-o", "out", *words)
    assert (status, values("out")) == (0, expected)
    said = (
        "A run recommended 128 x 304, but on MI300X that slows uint32-poisson at 128 MiB by 8.0%."
    )
    assert (said in out, "(not validated)" in out) == (expected == B,) * 2
    assert ("note: xorwow on gfx942: 128 x 304 slows" in out) == (expected == A)


def test_a_warning_that_is_listed_as_about_the_choice_goes_with_it(generate):
    warnings = ["xorwow: its state is large.", "xorwow: 128 x 304 was timed on a busy GPU."]
    tuned("MI300X", A, {A: (0.5, 1.08)}, warnings=warnings, choice_warnings=warnings[:1])
    _, out, _ = generate("-i", "in", "-o", "out")
    assert (values("out"), "state is large" in out, "busy GPU" in out) == (OLD, False, True)


def test_a_tighter_limit_overrules_the_value_that_was_written_before(generate):
    tuned("MI300X", A, {A: (0.5, 1.02)})
    assert (generate("-i", "in", "-o", "out")[0], values("out")) == (0, A)
    assert (generate("-i", "in", "-o", "out", "--max-regression=1")[0], values("out")) == (0, OLD)


def failing(card, *pairs):
    """Save the result of a card that gave wrong output for each config, and recommends none."""
    entries = [
        config(pair) | {"status": "invalid_output", "reason": "wrong", "cases": {}}
        for pair in pairs
    ]
    path = tuned(card, A, {})
    save(path, json.loads(path.read_text()) | {"chosen": None, "configs": entries, "finalists": []})


@pytest.mark.parametrize("tried", [(OLD, A, B), (B,)], ids=["the same configs", "other configs"])
@pytest.mark.parametrize("words", [(), ("--force",)])
def test_a_card_on_which_every_config_failed_blocks_the_value(generate, tried, words):
    tuned("MI300X", A, {A: (0.8, 0.8), B: (0.9, 0.9)})
    failing("MI300A", *tried)
    tree = make_tree(Path("rocrand"))
    before = snapshot(tree)
    status, _, err = generate("-i", "in", "-o", config_folder(tree), *words)
    assert (status, snapshot(tree)) == (1, before)
    assert f"because {len(tried)} failed on MI300A" in err


def test_a_failure_counts_even_in_a_result_of_only_some_cases(generate):
    tuned("MI300X", A, {A: (0.8, 0.8), B: (0.9, 0.9)})
    tuned("MI300A", OLD, {A: None}, complete=False)
    assert (generate("-i", "in", "-o", "out")[0], values("out")) == (0, B)


IN_TREE = (64, 1024)  # in the sample tree's header for gfx942


@pytest.mark.parametrize(("poisson_ms", "expected"), [(0.78, IN_TREE), (0.84, A)])
def test_the_limit_holds_against_the_headers_value_too(generate, poisson_ms, expected):
    """The result was tuned against 256 x 512. Against the header, Poisson loses 9% or 1%."""
    tuned("MI300X", A, {A: (0.5, 0.85), IN_TREE: (0.9, poisson_ms)})
    folder = config_folder(make_tree(Path("rocrand")))
    status, out, _ = generate("-i", "in", "-o", folder)
    assert (status, values(folder)) == (0, expected)
    assert ("slows uint32-poisson at 128 MiB by 9.0%" in out) == (expected == IN_TREE)


def test_the_limit_holds_against_the_tree_even_if_other_headers_are_merged_into(generate):
    tuned("MI300X", A, {A: (0.5, 0.85), IN_TREE: (0.9, 0.78)})
    assert (generate("-i", "in", "-o", "mine")[0], values("mine")) == (0, A)
    tree = make_tree(Path("rocrand"))
    status, _, err = generate("-i", "in", "-o", "out", "-e", "mine", "--rocrand-src", tree)
    assert (status, Path("out/changes.patch").exists()) == (1, False)
    assert "against the tree's 64 x 1024, 128 x 304 slows uint32-poisson at 128 MiB by 9.0%" in err


@pytest.mark.parametrize(
    ("checked", "words", "is_written"),
    [((), (), False), ((), ("--force",), True), ([BOTH], (), True)],
    ids=["not validated", "forced", "validated"],
)
def test_a_new_pick_enters_a_patch_only_if_validated_or_forced(
    generate, checked, words, is_written
):
    two_cards(current_config=IN_TREE, checked=checked)
    tree = make_tree(Path("rocrand").absolute())
    status, _, err = generate("-i", "in", "-o", "out", "--rocrand-src", tree, *words)
    assert (status, values("out")) == ((0, BOTH) if is_written else (1, ()))
    assert Path("out/changes.patch").exists() == is_written
    command = f"pytest --tune -m xorwow --rocrand-src={tree} --tune-threads=512 --tune-blocks=512"
    assert (command in err) != is_written


def test_losses_do_not_add_up_against_the_default(generate):
    times = {OLD: (1, 0.98), A: (0.5, 1.02), B: (0.9, 1)}
    tuned("MI300X", A, times, current_config=BOTH, default=config(OLD))
    assert (generate("-i", "in", "-o", "out")[0], values("out")) == (0, B)


def test_caches_that_name_their_cards_get_one_value(generate):
    for card, a, b in (("MI300X", 0.8, 1.0), ("MI300A", 1.0, 0.8)):
        save(Path(f"in/{card}.json"), make_cache({A: a, B: b, BOTH: 0.85}, device_name=card))
    status, out, _ = generate("-i", "in", "-o", "out", "-e", make_tree(Path("rocrand")))
    assert (status, values("out"), "(not validated)" in out) == (0, BOTH, True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kernels": "bundled"}, "the inputs disagree"),
        (
            {"device": {"name": "MI300X", "compute_units": 304, "wave_size": 64, "driver": ""}},
            "disagree",
        ),
        ({"current_config": BOTH}, "were tuned against 256 x 512 and 512 x 512"),
        (
            {"configs": make_result(chosen=config(B))["configs"], "finalists": []},
            "no config is valid",
        ),
    ],
    ids=["other kernels", "one card twice", "other current configs", "nothing in common"],
)
def test_inputs_that_cannot_be_combined_give_no_value(generate, keys, message):
    tuned("MI300X", A, {A: (0.8, 0.8)})
    tuned("MI300A", B, {B: (0.8, 0.8)}, **keys)
    status, _, err = generate("-i", "in", "-o", "out")
    assert (status, values("out"), message in err) == (1, (), True)


def test_cards_that_measured_other_source_get_a_warning(generate):
    for card in ("MI300X", "MI300A"):
        tuned(card, A, {A: (0.8, 0.8)}, source_hash=card)
    _, out, _ = generate("-i", "in")
    assert "xorwow on gfx942: the inputs were measured on different versions of the source" in out


def test_a_size_too_small_for_one_value_is_refused(generate):
    path = tuned("MI300X", A, {A: (0.8, 0.8)})
    path.write_text(path.read_text().replace(str(2**27), "2"))
    status, _, err = generate("-i", "in")
    assert (status, "cannot have been timed at 2 bytes" in err) == (1, True)


def test_a_limit_that_is_no_percentage_is_refused(generate, capsys):
    with pytest.raises(SystemExit):
        generate("--max-regression=-1")
    assert "at least 0" in capsys.readouterr().err


@pytest.mark.slow
def test_the_printed_command_validates_the_config_whether_it_wins_or_not(generate, run):
    lone = (1, 1)
    keys = {"arch": "cpu", "kernels": "bundled", "options": {"sizes": [65536]}}
    path = tuned("card", A, {A: (0.5, 1.5), lone: (0.9, 0.9)}, **keys)
    path.write_text(path.read_text().replace(str(2**27), "65536"))
    words = shlex.split(generate("-i", "in")[1].partition(": pytest ")[2].splitlines()[0])
    done = run(*words, "--arch=cpu", "--tune-effort=quick", "--tune-output=again")
    assert done.status == 0, done.text
    result = json.loads(Path("again/results/xorwow_cpu.json").read_text())
    assert config(lone) in [validation["config"] for validation in result["validations"]]
    assert [size["bytes"] for size in result["workload"]["sizes"]] == [65536]
