"""Small made-up results for the reports' tests. Their numbers are easy to check by hand."""

from pytest_rocrand_tune.model.score import score_of_cases

OLD = {"threads": 256, "blocks": 512}
NEW = {"threads": 512, "blocks": 608}
RACE = "two runs from one seed differ"
HOSTILE = '</td><script>document.title="ran"</script><img src=x> | *a* $\\frac{$ "\'\n# b\x00'


def timed(uniform_ms, normal_ms):
    """Return a score and its times. A launch is 10^9 bytes, so 1 ms is 1000 GB/s."""
    cases = {
        "float-uniform": {"ms": uniform_ms, "bytes": 10**9},
        "float-normal": {"ms": normal_ms, "bytes": 10**9},
    }
    return {"score": score_of_cases(cases), "cases": cases}


def minimal(**changes):
    """Return a result with only the keys that every results file has."""
    configs = [
        {**OLD, "status": "ok", **timed(1.25, 1.25)},
        {**NEW, "status": "ok", **timed(1.0, 1.0)},
        {"threads": 1024, "blocks": 512, "status": "invalid_output", "reason": RACE, "cases": {}},
    ]
    required = {"format": 1, "generator": "xorwow", "arch": "gfx942", "kernels": "rocrand"}
    return {**required, "chosen": NEW, "configs": configs, **changes}


def gain(baseline=OLD, ratio=1.2, spread=0.01, cases=None):
    return {
        "baseline": baseline,
        "ratio": ratio,
        "low": ratio - spread,
        "high": ratio + spread,
        "confidence": 0.99,
        "cases": cases or {"float-uniform": 1.6, "float-normal": 0.9},
    }


def check(name, verdict="pass", seen="0 values"):
    return {"name": name, "verdict": verdict, "figure": 0.25, "seen": seen, "expected": "none"}


def full(**changes):
    """Return a result with optional keys. Its finals differ from its search on purpose."""
    result = minimal(
        validated=True,
        complete=True,
        decision="Faster beyond noise.",
        incumbent=OLD,
        default=OLD,
        gain=gain(),
        gain_over_default=gain(),
        finalists=[{"config": NEW, **timed(0.25, 1.0)}, {"config": OLD, **timed(0.4, 0.9)}],
        validations=[
            {"config": NEW, "cases": {"float-normal": [check("mean"), check("repeats", "known")]}}
        ],
        warnings=["float-normal is slower."],
        device={"name": "Test card", "compute_units": 304, "wave_size": 64, "driver": "6.4"},
        compiler={"path": "/home/me/hipcc", "version": "clang 19", "flags": ["-O3"]},
        source_hash="0123456789abcdef",
        seed=0,
        options={"effort": "normal", "output": "/home/me/out", "fresh": False, "device": 0},
        date="2025-01-02T03:04:05Z",
        seconds={"build": 60.0, "search": 5.0},
        version="0.1.0",
    )
    for index, entry in enumerate(result["configs"]):
        entry["sensors"] = {
            "time": 1e9 + index,
            "celsius": 40 + index,
            "core_mhz": None if index else 2100,
            "memory_mhz": None,
            "throttled": ["power cap"] if index == 2 else [],
        }
    return {**result, **changes}


def hostile():
    """Return a result with markup in every string from a device, a compiler or a file."""
    result = full(
        decision=HOSTILE,
        warnings=[HOSTILE + "\ud800"],
        device={"name": HOSTILE, "compute_units": None, "wave_size": None, "driver": HOSTILE},
        compiler={"path": HOSTILE, "version": HOSTILE, "flags": [HOSTILE]},
        options={HOSTILE: HOSTILE},
        gain=gain(cases={HOSTILE: 0.5}),
        validations=[{"config": NEW, "cases": {HOSTILE: [check(HOSTILE, "fail", HOSTILE)]}}],
        generator=HOSTILE + "漢",
        commit=HOSTILE,
        effect={"verdict": "cannot", "reason": HOSTILE},
        resources=[{"variant": {HOSTILE: 1}, "registers": 1}],
    )
    result["configs"][2]["reason"] = HOSTILE
    result["configs"][2]["sensors"]["throttled"] = [HOSTILE]
    return result
