"""The merge on generated layouts, with a compiler as the judge, and the parsers on damage."""

import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.header_samples import TYPES, XORWOW, make_header, merged, parse
from support.results_samples import damaged, seeded

from pytest_rocrand_tune.headers.arch_list import parse_arch_list, register
from pytest_rocrand_tune.headers.selector import parse_selector
from pytest_rocrand_tune.headers.verify import Draft, compile_minimal
from pytest_rocrand_tune.model.errors import Text, TuneError
from pytest_rocrand_tune.platforms.toolchain import find_cpp_compiler
from pytest_rocrand_tune.rocrand.generators import GENERATORS

ARCHS = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100"]
COMMENTS = ["/* case target_arch::gfx942: return 9; */", "// default: return 9;\n", "/*\n}*/"]
GAPS = [" ", " ", " ", "\t", "\n", "\n  ", " \\\n", *(f" {comment} " for comment in COMMENTS)]
SPELLINGS = ["{}", "{}u", "{}UL", "{:#x}", "0{:o}", "({})", "1 * {}"]
WORDS = ["{", "}", "/*", "*/", "//", "\n#if X\n", "\n#endif\n", "case", "default:", ";", '"', "\\"]


def random_cases(rng):
    """The text of some cases in any layout, and what they mean."""
    archs, words, values = rng.sample(ARCHS, rng.randint(0, len(ARCHS))), [], {}
    while archs:
        size, value = rng.choice([1, 1, 2, 3]), rng.choice([64, 128, 256, 1216])
        labels, archs = archs[:size], archs[size:]
        for arch in labels:
            words += ["case", "target_arch", "::", arch, ":"]
            words += ["[[fallthrough]]", ";"] * (arch != labels[-1] and rng.random() < 0.3)
            values[arch] = value
        statement = ["return", rng.choice(SPELLINGS).format(value), ";"]
        words += rng.choice([statement, ["{", *statement, "}"], [*statement, "break", ";"]])
    return "".join(word + rng.choice(GAPS) for word in words), values


def random_merge(rng):
    """A header, the same after a merge, and the values that it should then hold."""
    (threads, old_threads), (blocks, old_blocks) = random_cases(rng), random_cases(rng)
    before = make_header(threads, blocks).replace("\n", rng.choice(["\n", "\r\n"]))
    arch, new_threads, new_blocks = rng.choice(ARCHS), rng.choice([64, 192]), rng.choice([256, 7])
    expected = {("threads", a): v for a, v in {**old_threads, arch: new_threads}.items()}
    expected |= {("blocks", a): v for a, v in {**old_blocks, arch: new_blocks}.items()}
    after = merged(before, arch, new_threads, new_blocks)
    assert merged(after, arch, new_threads, new_blocks) == after
    return before, after, expected


@seeded
@given(st.randoms(use_true_random=True))
def test_a_merge_sets_one_architecture_and_keeps_the_rest(rng):
    before, after, expected = random_merge(rng)
    assert parse(after).known_values() == expected
    comments = re.compile(r"/\*.*?\*/|//[^\r\n]*", re.DOTALL)
    assert comments.findall(after) == comments.findall(before)
    assert set(re.findall(r"\r?\n", after)) == set(re.findall(r"\r?\n", before))


@pytest.mark.parametrize("seed", range(8))
def test_the_compiler_reads_merged_headers_as_the_parser_does(seed):
    rng, drafts = random.Random(seed), []
    for generator in GENERATORS.values():
        _, after, expected = random_merge(rng)
        text = Text(Path(generator.name), after.replace("XORWOW", generator.name.upper()))
        drafts.append(Draft(generator, parse_selector(text, generator), expected))
    assert compile_minimal(find_cpp_compiler(None), drafts) is None


def test_the_compiler_notices_a_wrong_value():
    draft = Draft(XORWOW, parse(make_header()), {("threads", "gfx942"): 65})
    assert "get_threads for gfx942 is not 65" in compile_minimal(find_cpp_compiler(None), [draft])


def outcome_of(action, name):
    """What `action` returns, or None after an error that gives file and line."""
    try:
        return action()
    except TuneError as error:
        message = str(error)
    assert re.match(rf"{name}:\d+: ", message)
    return None


@seeded
@given(damaged(make_header(), WORDS))
def test_a_damaged_header_is_merged_rightly_or_refused(content):
    before = content.decode(errors="surrogateescape")
    if after := outcome_of(lambda: merged(before), "xorwow_config.hpp"):
        changed = {("threads", "gfx942"): 128, ("blocks", "gfx942"): 256}
        assert parse(after).known_values() == parse(before).known_values() | changed


@seeded
@given(damaged(TYPES, [*WORDS, ",", "=", "gfx950"]))
def test_a_damaged_registry_is_extended_or_refused(content):
    text = Text(Path("config_types.hpp"), content.decode(errors="surrogateescape"))
    if after := outcome_of(lambda: register(parse_arch_list(text), "gfx950"), "config_types.hpp"):
        assert after.enum.keys() == parse_arch_list(text).enum.keys() | {"gfx950"}
