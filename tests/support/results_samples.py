"""Results files and Kernel Tuner caches for the tests, with made-up times."""

import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# Hypothesis settings that give the same examples on every run.
seeded = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def make_result(generator="xorwow", arch="gfx942", threads=128, blocks=256, **keys):
    """Return the smallest valid result, with `keys` added or replaced."""
    chosen = keys.get("chosen") or {"threads": threads, "blocks": blocks}
    cases = {"float-normal": {"ms": 0.061, "bytes": 2**27}}
    return {
        "format": 1,
        "generator": generator,
        "arch": arch,
        "kernels": "rocrand",
        "chosen": chosen,
        "configs": [{**chosen, "status": "ok", "score": 0.488, "cases": cases}],
        **keys,
    }


def make_cache(times, generator="xorwow", arch="gfx942", *, finished=True, **keys):
    """Return the text of a cache, laid out as Kernel Tuner writes it.

    `times` maps (threads, blocks) to a time, or to a dict with the remaining keys of the entry.
    """
    head = {"arch_name": arch, "algo_name": generator} if finished else {}
    head |= {
        "device_name": "",
        "kernel_name": f"{generator}_wrapper",
        "problem_size": 2**27,
        "tune_params_keys": ["block_size_x", "grid_size"],
        "objective": "time",
        **keys,
    }
    lines = []
    for (threads, blocks), time in times.items():
        rest = time if isinstance(time, dict) else {"time": time, "times": [time]}
        entry = {"block_size_x": threads, "grid_size": blocks, **rest, "compile_time": 51.5}
        lines.append(f'\n"{threads},{blocks}": {json.dumps(entry)}')
    body = json.dumps(head, indent=0).removesuffix("\n}") + ',\n"cache": {' + ",".join(lines)
    return body + ("}\n}" if finished else ",")


def save(path, content):
    """Write bytes, text or JSON data to `path`, creating its folder, and return the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict | list):
        content = json.dumps(content, indent=1)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@st.composite
def damaged(draw, original: str, words):
    """Draw `original` with a few pieces cut out, repeated, or replaced by `words` or any bytes."""
    content = original.encode()
    insertions = st.sampled_from([word.encode() for word in words]) | st.binary(max_size=3)
    random = draw(st.randoms(use_true_random=True))  # spreads the damage over the whole file
    for _ in range(draw(st.integers(1, 3))):
        start = random.randrange(len(content) + 1)
        end = start + random.choice([0, 0, 1, 3, 12, 60])
        piece = draw(insertions | st.sampled_from([b"", content[start:end] * 2]))
        content = content[:start] + piece + content[end:]
    return content
