"""Tests merging headers and making the patch on rocRAND 6.4.3 itself."""

import difflib
import re
import shutil
import subprocess
from datetime import date

import pytest
from support.header_samples import git, publish_into
from support.results_samples import make_result, save

from pytest_rocrand_tune.headers.selector import read_current_config, read_default
from pytest_rocrand_tune.headers.syntax import read_source
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.rocrand.layout import DEFAULTS, config_folder, rng_folder

pytestmark = pytest.mark.rocrand


def results_for(arch, threads=32, blocks=16):
    """Return a result for each generator. By default no header has its values, which are valid."""
    return [make_result(name, arch, threads, blocks, validated=True) for name in GENERATORS]


@pytest.fixture
def tree(rocrand_src, tmp_path):
    for part in ("library/src/rng", "library/include"):
        shutil.copytree(rocrand_src / part, tmp_path / "tree" / part, copy_function=shutil.copyfile)
    for folder in [tmp_path / "tree", *(tmp_path / "tree").rglob("*/")]:
        folder.chmod(0o755)
    git(tmp_path / "tree", "init")
    return tmp_path / "tree"


def test_the_catalogue_has_rocrands_defaults(rocrand_src):
    for generator in GENERATORS.values():
        assert (
            read_default(read_source(config_folder(rocrand_src) / DEFAULTS), generator)
            == generator.default
        )
    current_config = read_current_config(
        config_folder(rocrand_src), GENERATORS["xorwow"], "gfx1030"
    )
    assert current_config == {"threads": 128, "blocks": 360}


def test_gfx942_changes_two_numbers_and_a_year_and_no_other_byte(rocrand_src, tree, tmp_path):
    published = publish_into(tmp_path, results_for("gfx942"), tree)
    assert (len(published.headers), published.errors) == (11, [])
    assert "config_types" not in published.patch.read_text()
    git(tree, "apply", published.patch)
    for header in published.headers:
        original = (config_folder(rocrand_src) / header.name).read_bytes()
        original = original.replace(b"2024 Advanced", b"2024-%d Advanced" % date.today().year)
        head, middle, tail = re.split(rb"(?<=gfx942: return )\d+", original)
        assert header.read_bytes() == head + b"32" + middle + b"16" + tail
        assert (config_folder(tree) / header.name).read_bytes() == header.read_bytes()


def test_the_notes_name_what_this_version_cannot_use(rocrand_src, tmp_path):
    results = [result for result in results_for("gfx942") if result["generator"] != "mt19937"]
    results.append(make_result("mt19937", threads=512, validated=True))
    notes = publish_into(tmp_path, results, rocrand_src).caveats
    assert [note for note in notes if "minimal" in note or "cannot take effect" in note] == [
        "The header of mt19937 was compiled only against minimal declarations, because "
        "it names the stale namespace rocrand_host::detail.",
        "In this tree, a tuned value cannot take effect for mt19937: no source file includes the "
        "header; set_order refuses the dynamic ordering; "
        "the kernels are launched with a bound of 256 threads.",
        "In this tree, a tuned value cannot take effect for threefry2_32_20, threefry2_64_20, "
        "threefry4_32_20, threefry4_64_20: "
        "set_order accepts the dynamic ordering but never stores it.",
    ]


def test_an_unknown_architecture_is_added_and_nothing_is_removed(rocrand_src, tree, tmp_path):
    published = publish_into(tmp_path, results_for("gfx950"), tree)
    assert (len(published.headers), published.errors) == (11, [])
    git(tree, "apply", "--whitespace=error", published.patch)
    old, new = ((rng_folder(root) / "config_types.hpp").read_text() for root in (rocrand_src, tree))
    old = old.replace("2024 Advanced", f"{date.today().year} Advanced")
    lines = difflib.ndiff(old.splitlines(), new.splitlines())
    changes = [line for line in lines if line[0] in "+-"]
    assert [(line[0], "gfx950" in line) for line in changes] == [("+", True)] * 5


@pytest.mark.amd
def test_the_patched_tree_links_with_device_dispatch(tree, tmp_path, amd_toolchain):
    # gfx1151 is new to the tree and, unlike gfx950, known to clang 19.
    threads = {"gfx942": 192, "gfx1151": 320}
    results = [make_result("xorwow", arch, count, 77) for arch, count in threads.items()]
    git(tree, "apply", publish_into(tmp_path, results, tree).patch)
    save(tmp_path / "include/rocrand/rocrand_version.h", "#define ROCRAND_VERSION 0\n")
    source = """#include "xorwow.hpp"
        #ifndef USE_DEVICE_DISPATCH
            #error device dispatch is off
        #endif
        using namespace rocrand_impl::host;
        int main(int, char** words)
        {
            if(words[1])
                return xorwow_generator{}.generate_uniform(static_cast<float*>(nullptr), 0);
            using selector = generator_config_selector<ROCRAND_RNG_PSEUDO_XORWOW, float>;
            for(const char* name : {"gfx942:xnack-", "gfx1151"})
                printf("%u ", selector::get_threads(parse_gcn_arch(name)));
        }"""
    includes = (tmp_path / "include", tree / "library/include", rng_folder(tree))
    command = [
        *(amd_toolchain.compiler, "-x", "hip", *amd_toolchain.flags, "-O1", "-save-temps"),
        *(f"--offload-arch={arch}" for arch in threads),
        *(f"-I{folder}" for folder in includes),
        *(save(tmp_path / "main.cpp", source), *amd_toolchain.link_flags, "-o", "main"),
    ]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    # The host will launch with these threads, so each GPU needs a kernel that is built for them.
    assert subprocess.check_output([tmp_path / "main"], text=True) == "192 320 "
    for arch, count in threads.items():
        assembly = next(tmp_path.glob(f"*amdhsa-{arch}.s")).read_text()
        bounds = set(map(int, re.findall(r"\.max_flat_workgroup_size: +(\d+)", assembly)))
        assert bounds & set(threads.values()) == {count}
