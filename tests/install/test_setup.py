"""`rocrand-tune setup`, with stubs of the tools that would use the network."""

import hashlib
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pytest_rocrand_tune.commands.main import main
from pytest_rocrand_tune.files import cache_folder
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.provision import install, layout
from pytest_rocrand_tune.provision.debian import configured_mirrors

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs Debian's tools")

FAKED = ["apt-get", "apt-cache", "micromamba", "ldd"]
COMPILERS = ["clang++-19", "ld.lld-19", "clang-offload-bundler-19", "llvm-objcopy-19"]


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.fixture
def world(tmp_path, monkeypatch):
    """Return the folder whose files control the stubs. Only its `bin` is on PATH."""
    tree = ["CMakeLists.txt", "LICENSE.txt", "library/src/rng/config_types.hpp"]
    write_files(tmp_path / "rocRAND-x", dict.fromkeys([*tree, "test/CMakeLists.txt"], "text"))
    tarball = Path(
        shutil.make_archive(tmp_path / "rocrand_6.4.3.orig", "gztar", tmp_path, "rocRAND-x")
    )
    monkeypatch.setattr(install, "ROCRAND_SHA256", hashlib.sha256(tarball.read_bytes()).hexdigest())

    control = "Package: hip\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n"
    write_files(tmp_path / "deb", {"DEBIAN/control": control, "usr/include/hip/hip_runtime.h": ""})
    build = ["dpkg-deb", "--nocheck", "--build", "deb", "libamdhip64-dev_6.4.3-5_amd64.deb"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)

    script = f"#!{sys.executable} -S\n{Path(__file__).with_name('setup_fakes.py').read_text()}"
    write_files(tmp_path / "bin", dict.fromkeys(FAKED + COMPILERS, script))
    for tool in (tmp_path / "bin").iterdir():
        tool.chmod(0o755)
    for name in ("tar", "gzip", "dpkg-deb"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    targets = (
        "main bookworm http://other.invalid/debian/\nmain bookworm http://good.invalid/debian/"
    )
    write_files(tmp_path, {"targets": targets, "version": "6.4.3-5", "calls": ""})
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setitem(sys.modules, "rattler", None)  # the real one would use the network
    monkeypatch.setenv("FAKE_WORLD", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    return tmp_path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_complete():
    assert names(cache_folder()) == ["amd", "rocrand-6.4.3", "setup.lock"]
    assert names(layout.rocrand_folder()) == ["CMakeLists.txt", "LICENSE.txt", "library"]
    assert names(layout.hip_root() / "include/hip") == ["hip_runtime.h"]
    assert names(layout.device_libraries()) == ["ocml.bc"]
    assert {path.name: path.read_text() for path in layout.hip_runtime_folder().iterdir()} == {
        "libamdhip64.so": "libamdhip64.so.6",
        "libamdhip64.so.6": "libamdhip64.so.6",
        "libhsa.so.1": "libhsa.so.1.0",
    }


def test_setup_fills_the_cache_once_and_prints_only_the_path_of_the_tree(world, capsys):
    assert main(["setup"]) == 0
    assert_complete()
    calls = (world / "calls").read_text()
    assert "rocrand=6.4.3-5" in calls
    assert "--override-channels --channel conda-forge" in calls
    assert calls.rstrip().endswith("/runtime/libamdhip64.so.6")
    assert "patchelf --clear-execstack" in calls
    assert main(["setup"]) == 0
    assert (world / "calls").read_text() == calls
    assert capsys.readouterr().out == f"{layout.rocrand_folder()}\n" * 2


def test_testing_serves_the_known_version_once_sid_has_moved_on(world, capsys):
    write_files(world, {"version-sid": "7.2.4-1"})
    assert main(["setup"]) == 0
    assert_complete()
    assert "Fetching rocRAND 6.4.3 from Debian's testing\n" in capsys.readouterr().err
    assert "7.2.4" not in (world / "calls").read_text()


@pytest.mark.parametrize("testing", [{"version-testing": "7.2.4+dfsg-1"}, {"no-testing": ""}])
def test_the_next_version_is_fetched_once_debian_has_dropped_the_known_one(world, capsys, testing):
    (world / "rocrand_6.4.3.orig.tar.gz").unlink()
    tree = ["CMakeLists.txt", "LICENSE.md", "library/src/rng/config_types.hpp", "docs/index.rst"]
    write_files(world / "later/projects/rocrand", dict.fromkeys(tree, "text"))
    shutil.make_archive(world / "rocrand_later.orig", "gztar", world, "later")
    write_files(world, {"version-sid": "1:10.2.0-1", **testing})
    version = "10.2.0" if "no-testing" in testing else "7.2.4"

    assert main(["setup"]) == 0
    calls = (world / "calls").read_text()
    assert main(["setup"]) == 0
    assert (world / "calls").read_text() == calls
    printed = capsys.readouterr()
    assert printed.out == f"{cache_folder()}/rocrand-{version}\n" * 2
    assert printed.err.count("since Debian no longer has 6.4.3") == 2
    assert names(layout.rocrand_folder()) == ["CMakeLists.txt", "LICENSE.md", "library"]
    assert names(layout.hip_root() / "include/hip") == ["hip_runtime.h"]


def test_rocrand_only_needs_no_compiler_and_no_conda(world):
    for name in ("micromamba", *COMPILERS):
        (world / "bin" / name).unlink()
    assert main(["setup", "--rocrand-only"]) == 0
    assert names(cache_folder()) == ["rocrand-6.4.3", "setup.lock"]


def test_two_concurrent_setups_download_everything_only_once(world):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(main, [["setup"]] * 2)) == [0, 0]
    assert_complete()
    calls = (world / "calls").read_text()
    assert calls.count("--tar-only") == calls.count("micromamba create") == 1


def test_a_killed_setup_leaves_no_partial_folder_and_the_next_one_finishes(world):
    assert main(["setup", "--rocrand-only"]) == 0
    (world / "kill").touch()
    script = "from pytest_rocrand_tune.commands.main import main; main(['setup'])"
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert names(cache_folder() / "amd") == ["hip"]
    (world / "kill").unlink()
    assert main(["setup"]) == 0
    assert_complete()


def test_a_damaged_folder_is_replaced_and_conda_works_instead_of_micromamba(world):
    write_files(layout.rocrand_folder(), {"stray": ""})
    write_files(layout.hip_runtime_folder(), {"stray": ""})
    (world / "bin/micromamba").rename(world / "bin/conda")
    assert main(["setup"]) == 0
    assert_complete()


def test_py_rattler_is_asked_when_no_client_is_on_path(world, monkeypatch, capsys):
    module = """
class VirtualPackage:
    detect = list
Gateway = dict
async def solve(channels, packages, **keywords):
    raise ValueError(f"{channels[0]} has no {packages[0]}")
"""
    write_files(world, {"site/rattler.py": module})
    (world / "bin/micromamba").unlink()
    monkeypatch.delitem(sys.modules, "rattler")
    monkeypatch.syspath_prepend(world / "site")
    assert main(["setup"]) == 1
    error = capsys.readouterr().err
    assert "ValueError: conda-forge has no rocm-device-libs" in error
    assert "Traceback" not in error


@pytest.mark.parametrize(
    ("files", "removed", "message", "left"),
    [
        ({}, ["ld.lld-19"], "`sudo apt-get install lld-19`", []),
        ({}, COMPILERS, "apt-get install clang-19 lld-19 clang-tools-19 llvm-19", []),
        ({}, ["apt-get"], "apt-get is not on PATH", []),
        ({"targets": "main noble http://good.invalid/ubuntu/"}, [], "no mirror of Debian", []),
        ({"fail-update": "E: NO_PUBKEY 1234"}, [], "install debian-archive-keyring", []),
        ({"fail-update": "E: Could not resolve"}, [], "Could not resolve\nCheck the network", []),
        ({"version": "5.7.1-6"}, [], "no rocrand 6.4.3 or later: it offers 5.7.1-6", []),
        (
            {"version": "7.2.4-1", "version-sid-rocrand": "6.4.3-1"},
            [],
            "HIP 7.2.4, with which rocRAND 6.4.3 does not compile",
            ["rocrand-6.4.3"],
        ),
        ({"rocrand_6.4.3.orig.tar.gz": "other"}, [], "has the SHA-256", []),
        ({"fail-download": "E: 404"}, [], "E: 404", ["rocrand-6.4.3"]),
        ({}, ["micromamba"], "none of micromamba, mamba, conda", ["hip", "rocrand-6.4.3"]),
        ({"fail-micromamba": "no solution"}, [], "no solution", ["hip", "rocrand-6.4.3"]),
        ({"unloadable": ""}, [], "it lacks libhsa.so.1", ["hip", "rocrand-6.4.3"]),
    ],
)
def test_a_failure_names_its_cause_and_keeps_only_completed_steps(
    world, capsys, files, removed, message, left
):
    write_files(world, files)
    for name in removed:
        (world / "bin" / name).unlink()
    assert main(["setup"]) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert printed.out == ""
    cached = {path.name for pattern in ("*", "amd/*") for path in cache_folder().glob(pattern)}
    assert sorted(cached - {"amd", "setup.lock"}) == left


def test_the_real_apt_finds_mirrors_in_both_forms_of_source(tmp_path, monkeypatch):
    """This only reads files: the addresses are never contacted."""
    deb822 = "Types: deb\nURIs: http://{}.invalid/debian\nSuites: {}\nComponents: main\n"
    files = {
        "apt.conf": f'Dir::Etc "{tmp_path}";\nDir::Cache "{tmp_path}";\n',
        "sources.list": "# deb http://comment.invalid/debian trixie main\n"
        "deb [arch=amd64] http://line.invalid/mirror bookworm main contrib\n"
        "deb http://vendor.invalid/debian nodistro main\n",
        "sources.list.d/a.sources": "\n".join(
            [
                deb822.format("stanza", "trixie trixie-updates"),
                deb822.format("security", "trixie-security"),
                deb822.format("off", "trixie") + "Enabled: no\n",
            ]
        ),
    }
    write_files(tmp_path, files)
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    assert configured_mirrors() == ["http://stanza.invalid/debian/", "http://line.invalid/mirror/"]
    write_files(tmp_path, {"sources.list": "deb nonsense"})
    with pytest.raises(TuneError, match="Malformed"):
        configured_mirrors()
