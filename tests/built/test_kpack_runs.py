"""Runs on a real librocrand that is marked as having its device code in .kpack archives."""

import re
import shutil

import pytest
from support.built_libraries import refer_to_kpack

from pytest_rocrand_tune.provision.layout import library_prefix

pytestmark = [pytest.mark.libraries, pytest.mark.amd]

EMBEDDED = library_prefix("6.4.3")
ONE_ITEM = ("-k", "threefry2_32_20-uint8")


@pytest.fixture
def packed(workplace):
    """Return a prefix with a marked copy of Debian's library, and an archive named for gfx90a."""
    library = workplace / "packed/lib/librocrand.so.1"
    library.parent.mkdir(parents=True)
    shutil.copy(next(EMBEDDED.glob("lib/*/librocrand.so")), library)
    refer_to_kpack(library, "../.kpack/rand_lib_@GFXARCH@.kpack")
    (workplace / "packed/.kpack").mkdir()
    (workplace / "packed/.kpack/rand_lib_gfx90a.kpack").touch()
    yield workplace / "packed"
    library.unlink()


def test_the_table_of_launches_says_that_the_code_was_not_read(run, packed):
    done = run("--compile-only", f"--rocrand-lib={packed}", *ONE_ITEM)
    assert done.counts == (1, 0)
    assert "any code for gfx90a is in .kpack archives and was not read" in done.text
    assert re.search(r"threefry2_32_20 +gfx90a +not read \(\.kpack\) +256 x", done.text)
    assert "no code" not in done.text


@pytest.mark.parametrize(
    ("side", "options"),
    [("base", ["--compile-only"]), ("change", ["--compile-only"]), ("change", [])],
)
def test_a_comparison_reports_unread_machine_code_as_not_covered(run, packed, side, options):
    base, change = (packed, EMBEDDED) if side == "base" else (EMBEDDED, packed)
    done = run(f"--compare-to={base}", f"--rocrand-lib={change}", *options, *ONE_ITEM)
    assert done.counts == (1, 0)
    summary = done.comparison
    assert summary.startswith("## Pass, with part of the change not covered")
    assert f"not compared (the {side}: its device code is in .kpack archives" in summary
    assert "no code" not in done.text + summary
