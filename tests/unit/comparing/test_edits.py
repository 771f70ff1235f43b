"""Tests of which lines count as changed, and of what each of them needs to be covered."""

import random

import pytest

from pytest_rocrand_tune.comparing.edits import compare_source
from pytest_rocrand_tune.comparing.source import tokenize
from pytest_rocrand_tune.comparing.targets import targets_named
from pytest_rocrand_tune.run.outcome import Side

SOURCE = b"""#ifndef GUARD
#define GUARD
#define TWICE(x) ((x) + (x))
namespace space {
const int table[] = {1, 2};
template <class T> struct Engine : Base<sizeof(T)> {
    int member = 3;
    Engine() : member{4} { seed("a // b", '"', 1'000); }
    __device__ int next() const
    {
#if defined(__gfx90a__)
        wait();
#else
        rest();
#endif
        switch(arch) { case target_arch::gfx906: return a + ++b; }
    }
};
}
#endif
"""


def token(text):
    return next(token for token in tokenize(SOURCE) if token.text == text)


@pytest.mark.parametrize("seed", range(20))
def test_comments_and_spacing_change_no_line(seed):
    choose = random.Random(seed).choice
    lines = []
    for line in SOURCE.splitlines():
        gaps = [b"  ", b"\t", b' /* it\'s "a"\n#if 0 */ ', b" \\\n "]
        if not line.startswith(b"#"):
            gaps += [b"\n", b" // }\n"]
        if b'"' not in line:
            line = line.replace(b" ", choose(gaps))
        lines.append(line + choose([b"", b"\r", b" // don't"]))
    assert compare_source(SOURCE, b"\n".join(lines)).lines == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a + ++b;", b"a++ + b;"),
        (b'f("a // b");', b'f("a // c");'),
        (b'f("a b");', b'f("a  b");'),
        (b'f(R"x(" /* a */ )x");', b'f(R"x(" /* b */ )x");'),
        (b"#define F(x) x", b"#define F (x) x"),
        (b"#define A 1\nint a;", b"#define A 1 int a;"),
        (b"// a\nf();", b"// a \\\nf();"),
        (b"f(__LINE__);", b"\nf(__LINE__);"),
        (b"#include <a b.h>", b"#include <ab.h>"),
        (b"#error don't\nf();\n// it's", b"#error don't\ng();\n// it's"),
    ],
)
def test_what_only_looks_like_a_comment_or_spacing_is_a_change(before, after):
    assert compare_source(before, after).lines


def test_a_changed_line_has_its_number_on_each_side():
    edit = compare_source(SOURCE, b"// new\n" + SOURCE.replace(b"rest", b"doze"))
    assert [[line.of(side)[0].line for side in Side] for line in edit.lines] == [[14, 15]]


def test_statements_must_run_and_declarations_need_not():
    words = [b"space", b"table", b"3", b"4", b"seed", b"next", b"wait", b"rest"]
    assert [word for word in words if token(word).runs_at] == words[3:]
    assert [word for word in words if token(word).is_in_device_function] == words[-2:]


def test_each_token_knows_its_branch_and_an_include_guard_is_none():
    assert [token(word).branch for word in (b"table", b"wait", b"rest", b"switch")] == [
        0,
        11,
        13,
        0,
    ]
    default = tokenize(b"#ifndef A\n#define A 1\n#endif\nint a;\n")
    assert [token.branch for token in default if token.text in (b"1", b"a")] == [1, 0]


@pytest.mark.parametrize(
    ("old", "new", "targets"),
    [(b"++b", b"b", ["gfx906"]), (b"gfx906", b"gfx950", ["gfx906", "gfx950"]), (b"rest", b"f", [])],
)
def test_a_changed_line_names_its_targets(old, new, targets):
    assert targets_named([compare_source(SOURCE, SOURCE.replace(old, new))]) == targets
