"""Property tests of merging into headers with random layouts, and into damaged headers."""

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
DAMAGING_TOKENS = [
    "{",
    "}",
    "/*",
    "*/",
    "//",
    "\n#if X\n",
    "\n#endif\n",
    "case",
    "default:",
    ";",
    '"',
    "\\",
]


def random_cases(rng):
    """Return the text of some cases in a random layout, and their values by architecture."""
    archs = rng.sample(ARCHS, rng.randint(0, len(ARCHS)))
    words = []
    values = {}
    while archs:
        size = rng.choice([1, 1, 2, 3])
        value = rng.choice([64, 128, 256, 1216])
        labels, archs = archs[:size], archs[size:]
        for arch in labels:
            words += ["case", "target_arch", "::", arch, ":"]
            if arch != labels[-1] and rng.random() < 0.3:
                words += ["[[fallthrough]]", ";"]
            values[arch] = value
        statement = ["return", rng.choice(SPELLINGS).format(value), ";"]
        words += rng.choice([statement, ["{", *statement, "}"], [*statement, "break", ";"]])
    return "".join(word + rng.choice(GAPS) for word in words), values


def random_merge(rng):
    """Return a random header, that header after a merge, and the values that it should hold."""
    threads, old_threads = random_cases(rng)
    blocks, old_blocks = random_cases(rng)
    before = make_header(threads, blocks).replace("\n", rng.choice(["\n", "\r\n"]))
    arch = rng.choice(ARCHS)
    new_threads = rng.choice([64, 192])
    new_blocks = rng.choice([256, 7])
    expected = {("threads", name): value for name, value in old_threads.items()}
    expected |= {("blocks", name): value for name, value in old_blocks.items()}
    expected |= {("threads", arch): new_threads, ("blocks", arch): new_blocks}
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
    rng = random.Random(seed)
    drafts = []
    for generator in GENERATORS.values():
        _, after, expected = random_merge(rng)
        text = Text(Path(generator.name), after.replace("XORWOW", generator.name.upper()))
        drafts.append(Draft(generator, parse_selector(text, generator), expected))
    assert compile_minimal(find_cpp_compiler(None), drafts) is None


def test_the_compiler_notices_a_wrong_value():
    draft = Draft(XORWOW, parse(make_header()), {("threads", "gfx942"): 65})
    assert "get_threads for gfx942 is not 65" in compile_minimal(find_cpp_compiler(None), [draft])


def result_unless_refused(action, name):
    """Return what `action` returns, or None if it raises an error with a file and a line."""
    try:
        return action()
    except TuneError as error:
        message = str(error)
    assert re.match(rf"{name}:\d+: ", message)
    return None


@seeded
@given(damaged(make_header(), DAMAGING_TOKENS))
def test_a_damaged_header_is_merged_correctly_or_refused(content):
    before = content.decode(errors="surrogateescape")
    if after := result_unless_refused(lambda: merged(before), "xorwow_config.hpp"):
        changed = {("threads", "gfx942"): 128, ("blocks", "gfx942"): 256}
        assert parse(after).known_values() == parse(before).known_values() | changed


@seeded
@given(damaged(TYPES, [*DAMAGING_TOKENS, ",", "=", "gfx950"]))
def test_a_damaged_architecture_list_is_extended_or_refused(content):
    text = Text(Path("config_types.hpp"), content.decode(errors="surrogateescape"))
    if after := result_unless_refused(
        lambda: register(parse_arch_list(text), "gfx950"), "config_types.hpp"
    ):
        assert after.enum.keys() == parse_arch_list(text).enum.keys() | {"gfx950"}
