"""Tests the commands `rocrand-tune doctor`, `run` and `compare`."""

import json

from pytest_rocrand_tune.commands import report
from pytest_rocrand_tune.commands.main import main
from pytest_rocrand_tune.model.errors import InfrastructureError


def test_the_doctor_runs_a_kernel(command):
    done = command("doctor")
    assert done.returncode == 0
    for part in ("hip-python", "compilers", "sensors", "rocRAND's source", "cpu: built, checked"):
        assert part in done.stdout


def test_the_doctor_gives_a_fix_and_fails_when_nothing_can_run(command, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = command("doctor", "--tune-compiler=/bin/false", "--rocrand-src=.")
    assert done.returncode == 1
    for part in ("Install g++ or clang++", "is not a rocRAND tree", "can run on: nothing"):
        assert part in done.stdout


def test_the_doctor_names_an_infrastructure_error(command, workplace):
    compiler = workplace / "g++"
    compiler.write_text('#!/bin/sh\ncase "$*" in *.hip*) kill -KILL $$;; esac\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    done = command("doctor", f"--tune-compiler={compiler}")
    assert "a build failed 3 times" in done.stdout
    assert "fix: free some memory" in done.stdout
    assert "Traceback" not in done.stderr


def test_an_infrastructure_error_ends_any_command_with_its_cause(monkeypatch, capsys):
    def fail(_):
        raise InfrastructureError("the disk is full")

    monkeypatch.setattr(report, "run", fail)
    assert main(["report"]) == 1
    assert capsys.readouterr().err == "rocrand-tune: error: the disk is full\n"


def test_a_mistyped_command_gets_a_suggestion(command):
    assert "Did you mean generate?" in command("generte").stderr


def test_run_lists_generators(command):
    listed = command("run", "--list", "--algo-regex", "mrg|philox4x32").stdout.split()
    assert listed == ["mrg31k3p", "mrg32k3a", "philox4_32_10"]
    assert "not a regular expression" in command("run", "--algo-regex", "(").stderr
    assert "matches none" in command("run", "--algo-regex", "sobol").stderr


def test_upstreams_flags_give_results_that_the_other_commands_read(command, workplace):
    flags = ["--algo-regex", "xorwow", "--size", "65536", "--strategy", "random_sample"]
    flags += ["--output-dir", "my results", "--arch-name", "cpu", "--seed", "3"]
    space = ["--tune-threads=64", "--tune-blocks=1,2,3,4,5,6,7,8,9", "--tune-effort=quick"]
    done = command("run", *flags, "--max-fevals", "8", "--exclude-default-config", *space)
    assert done.returncode == 0, done.stdout
    stored = workplace / "my results/results/xorwow_cpu.json"
    result = json.loads(stored.read_text())
    assert (len(result["configs"]), result["seed"], result["options"]["size"]) == (8, 3, 65536)

    assert command("generate", "-i", "my results", "-o", "headers").returncode == 0
    assert (workplace / "headers/xorwow_config.hpp").exists()

    foreign = workplace / "my results/list.json"
    foreign.write_text("[]")
    simulated = command("run", *flags, "--max-fevals", "3", "--simulation-mode")
    assert simulated.stdout.count("list.json: it is neither a results file nor") == 1
    foreign.unlink()
    assert "in 3 of 8 evaluations" in simulated.stdout
    assert json.loads(stored.read_text()) == result

    strategies = ["--strategy=random_sample", "--strategy=exhaustive"]
    ranked = command("compare", "my results", *strategies, "--max-fevals=1", "--repeats=20")
    first, second = (line.split() for line in ranked.stdout.splitlines()[1:3])
    assert (first[0], float(first[1]), float(first[3])) == ("exhaustive", 1, 8)
    assert (second[0], float(second[3])) == ("random_sample", 1)
    assert float(second[1]) < 1
    assert (workplace / "strategies.png").read_bytes().startswith(b"\x89PNG")
