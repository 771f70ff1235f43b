"""Tests signals, slow builds, and workers that are reached over ssh."""

import getpass
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
import pytest
from support.runs import SMALL, changed_kernels, is_alive, start, wait_for

from pytest_rocrand_tune.build import builder
from pytest_rocrand_tune.build.diagnostics import BuildError
from pytest_rocrand_tune.build.recipe import Recipe
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.subjects.subject import read_kernels

SIGNAL_IN_AN_IMPORT = """
import signal, sys

class Finder:
    def find_spec(self, name, *_):
        if name == "matplotlib":
            exec("signal.raise_signal(signal.SIGTERM)")

def pytest_collection_finish():
    sys.meta_path.insert(0, Finder())
"""


def leftovers(temporary_folder):
    """Return what a run has left behind, apart from the two files of the device's lock."""
    paths = temporary_folder.glob("rocrand-tune-*")
    return [path for path in paths if path.suffix not in (".lock", ".queue")]


def endless_include(workplace):
    """Return an #include of a named pipe, which keeps the compiler waiting for ever."""
    os.mkfifo(workplace / "endless.hpp")
    return f'#include "{workplace}/endless.hpp"\n'


@pytest.mark.parametrize(("number", "options"), [(signal.SIGTERM, ["-n1"]), (signal.SIGHUP, [])])
def test_a_signal_leaves_no_process_and_no_folder(workplace, tmp_path, number, options):
    kernels = changed_kernels(
        workplace, ("xorwow.hpp", "#pragma once\n", endless_include(workplace))
    )
    with start(workplace, "--tune", "--arch=cpu", "-m", "xorwow", kernels, *options) as parent:

        def children_once_compiling():
            children = psutil.Process(parent.pid).children(recursive=True)
            return children if any(tmp_path.glob("rocrand-tune-*/*.hip")) and children else None

        wait_for(children_once_compiling)
        children = wait_for(children_once_compiling)
        parent.send_signal(number)
        output = parent.communicate(timeout=60)[0]
    assert parent.returncode == 2, output
    assert not any(map(is_alive, children))
    assert not [
        process
        for process in psutil.process_iter(["cwd"])
        if str(tmp_path) in (process.info["cwd"] or "")
    ]
    assert leftovers(tmp_path) == []


def test_a_signal_in_a_slow_import_ends_the_run(workplace):
    (workplace / "conftest.py").write_text(SIGNAL_IN_AN_IMPORT)
    with start(workplace, "--tune", "--arch=cpu", "-k", "xorwow-uint8", *SMALL) as parent:
        output = parent.communicate(timeout=180)[0]
    assert parent.returncode == 2, output
    assert "KeyboardInterrupt: SIGTERM" in output


def test_a_signal_also_ends_the_compilers_of_a_command(workplace, tmp_path, monkeypatch):
    os.mkfifo(workplace / "cstring")  # The compiler finds this before its own, and waits.
    monkeypatch.setenv("CPATH", str(workplace))
    entry = "import sys; from pytest_rocrand_tune.commands.main import main; sys.exit(main())"
    with subprocess.Popen([sys.executable, "-c", entry, "doctor"]) as parent:

        def compilers():
            children = psutil.Process(parent.pid).children(recursive=True)
            return any(tmp_path.glob("rocrand-tune-*/*.hip")) and children

        children = wait_for(compilers)
        parent.terminate()
        assert parent.wait(timeout=60) == 130
    assert not any(map(is_alive, children))
    assert leftovers(tmp_path) == []


def test_a_build_far_slower_than_its_peers_is_named_and_then_ended(workplace, monkeypatch):
    monkeypatch.setattr(builder, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(builder, "_SLOW_FACTOR", 1)
    # The preprocessor passes, and the assembler waits.
    os.mkfifo(workplace / "endless.s")
    slow = f'asm(".include \\"{workplace}/endless.s\\"");'
    recipe = partial(Recipe, snapshot=read_kernels("bundled"), toolchain=find_toolchain("cpu"))
    with closing(builder.Builder(2, timeout=4)) as builds:
        builds.build(recipe(name="a quick one", translation_unit=f"// {workplace}\n")).result()
        assert builds.straggler() is None
        build = builds.build(recipe(name="the slow one", translation_unit=slow))
        assert wait_for(builds.straggler)[0] == "the slow one"
        with pytest.raises(BuildError, match=r"did not finish in 4 s \(--tune-build-timeout\)"):
            build.result()


@pytest.fixture
def ssh(tmp_path):
    """Start an sshd on loopback for this test, and yield the arguments that ssh needs for it."""
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, sshd drops its privileges here.
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nStrictModes no\nPasswordAuthentication no\n"
    )
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    command = ["/usr/sbin/sshd", "-D", "-e", "-f", tmp_path / "sshd_config"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        assert "listening" in server.stderr.readline()
        yield (
            f"-F none -p {port} -i {tmp_path}/user -oBatchMode=yes "
            f"-oUserKnownHostsFile={tmp_path}/known {getpass.getuser()}@127.0.0.1"
        )
        server.terminate()


@pytest.mark.sshd
def test_two_workers_over_ssh_tune_a_generator_each(run, workplace, ssh):
    names = ("XDG_CACHE_HOME", "TMPDIR")
    variables = "".join(f"//env:{name}={os.environ[name]}" for name in names)
    host = f"2*ssh={ssh}//python={sys.executable}//chdir={workplace / 'far'}{variables}"
    options = (
        "--tune",
        "--arch=cpu",
        "-m",
        "xorwow or lfsr113",
        *SMALL,
        "--exclude-default-config",
    )
    done = run(*options, "--dist=load", f"--tx={host}", "-v")
    assert (done.counts, done.headers) == ((26, 0), ["lfsr113_config.hpp", "xorwow_config.hpp"])
    assert "[gw0] [" in done.text
    assert "[gw1] [" in done.text


def test_a_run_removes_the_folder_of_a_killed_run_but_not_that_of_a_running_one(
    run, workplace, tmp_path
):
    kernels = changed_kernels(
        workplace, ("xorwow.hpp", "#pragma once\n", endless_include(workplace))
    )
    quick = ("--compile-only", "--arch=cpu", "-k", "lfsr113-uint8", *SMALL)
    with start(workplace, "--tune", "--arch=cpu", "-m", "xorwow", kernels) as killed:
        (source, *_) = wait_for(lambda: list(tmp_path.glob("rocrand-tune-*/*.hip")))
        is_kept = run(*quick).status == 0 and source.exists()
        killed.send_signal(signal.SIGSTOP)
        for process in [*psutil.Process(killed.pid).children(recursive=True), killed]:
            process.kill()
    assert is_kept
    assert source.exists()
    assert run(*quick).status == 0
    assert not source.parent.exists()
