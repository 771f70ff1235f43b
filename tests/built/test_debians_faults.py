"""The snippets of docs/known-faults.md show each fault in the versions that the page names."""

import re
import subprocess
from pathlib import Path

import pytest

from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.toolchain import library_path
from pytest_rocrand_tune.provision.layout import LIBRARY_VERSIONS, library_prefix
from pytest_rocrand_tune.subjects.built.subject import BuiltLibrary

pytestmark = [pytest.mark.libraries, pytest.mark.amd]

PREFIXES = {version: library_prefix(version) for version in LIBRARY_VERSIONS}
PAGE = (Path(__file__).parents[2] / "docs/known-faults.md").read_text()
PRELUDE = re.search(r"```c\+\+\n(.*?)```", PAGE, re.DOTALL)[1]
FAULTS = re.findall(r"## ([^\n]+)\n\nSeen in (.*?), by .*?```c\+\+\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("version", LIBRARY_VERSIONS)
def test_each_snippet_shows_its_fault_where_the_page_says(workplace, version):
    subject = BuiltLibrary(PREFIXES[version], Settings(mode="validate_only"))
    toolchain = subject.toolchain("cpu", None)
    bodies = "".join(
        f"case {k}: return ![]() -> bool {{\n{x[2]}}}();\n" for k, x in enumerate(FAULTS)
    )
    main = f"int main(int, char** given) {{ switch (atoi(given[1])) {{\n{bodies}}} }}\n"
    (workplace / "faults.hip").write_text(PRELUDE + main)
    command = [toolchain.compiler, *toolchain.flags, f"-I{subject.binary.headers}", "faults.hip"]
    libraries = ["-xnone", subject.home, subject.runtime.stub, "-Wl,--allow-shlib-undefined"]
    subprocess.run([*command, *libraries, "-no-hip-rt", "-o", "faults"], check=True)

    def is_shown(number, title):
        environment, hangs = library_path(toolchain.library_path), "hangs" in title
        try:
            done = subprocess.run(
                ["./faults", str(number)], env=environment, timeout=2 if hangs else 900
            )
        except subprocess.TimeoutExpired:
            return hangs
        assert done.returncode in (0, 1), title
        return done.returncode == 0

    assert len(FAULTS) == PAGE.count("```c++") - 1
    shown = {title: is_shown(number, title) for number, (title, _, _) in enumerate(FAULTS)}
    assert [title for title, versions, _ in FAULTS if shown[title] != (version in versions)] == []
