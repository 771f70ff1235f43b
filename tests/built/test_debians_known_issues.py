"""Each snippet of docs/known-issues.md shows its bug in the versions that the page names."""

import re
import subprocess
from pathlib import Path

import pytest

from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.toolchain import LINK, library_path
from pytest_rocrand_tune.provision.layout import LIBRARY_VERSIONS, library_prefix
from pytest_rocrand_tune.subjects.built.subject import BuiltLibrary

pytestmark = [pytest.mark.libraries, pytest.mark.amd]

PREFIXES = {version: library_prefix(version) for version in LIBRARY_VERSIONS}
ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/known-issues.md").read_text()
PRELUDE = re.search(r"```c\+\+\n(.*?)```", PAGE, re.DOTALL)[1]
# Each known issue has a title, the versions that have it, and a C++ snippet.
ISSUES = re.findall(r"## ([^\n]+)\n\n\*Versions: (.*?)\. Check: .*?```c\+\+\n(.*?)```", PAGE, re.S)
# The stub runtime stands for a GPU with 256 MiB of memory, whose streams queue their work.
LIKE_A_GPU = """
#include "platform/stub_control.hpp"
extern "C" [[gnu::visibility("default")]] unsigned long long tune_stub_allocated_bytes();
void behave_like_a_gpu() {
    tune_stub_control.defers_work = tune_stub_control.skips_kernels = true;
    tune_stub_control.should_fail = [](const tune::stub::Call& call) {
        return call.bytes && tune_stub_allocated_bytes() + call.bytes > 256 << 20;
    };
}
"""


@pytest.mark.parametrize("version", LIBRARY_VERSIONS)
def test_each_snippet_shows_its_bug_in_exactly_the_listed_versions(workplace, version):
    subject = BuiltLibrary(PREFIXES[version], Settings(mode="validate_only"))
    toolchain = subject.toolchain("cpu", None)
    bodies = "".join(
        f"case {number}: return ![]() -> bool {{\n{snippet}}}();\n"
        for number, (_, _, snippet) in enumerate(ISSUES)
    )
    switch = f"switch (atoi(given[1])) {{\n{bodies}}}"
    main = f"int main(int, char** given) {{ behave_like_a_gpu(); {switch} }}\n"
    (workplace / "issues.hip").write_text(PRELUDE + LIKE_A_GPU + main)
    includes = [f"-I{subject.binary.headers}", f"-I{ROOT / 'kernels'}"]
    command = [toolchain.compiler, *toolchain.flags, *includes, "issues.hip"]
    libraries = ["-xnone", subject.home, subject.runtime.stub, "-Wl,--allow-shlib-undefined"]
    libraries += [flag for flag in toolchain.link_flags if flag not in LINK]  # the stub runtime
    subprocess.run([*command, *libraries, "-no-hip-rt", "-o", "issues"], check=True)

    def is_shown(number, title):
        environment = library_path(toolchain.library_path)
        hangs = "hangs" in title
        try:
            done = subprocess.run(
                ["./issues", str(number)], env=environment, timeout=2 if hangs else 900
            )
        except subprocess.TimeoutExpired:
            return hangs
        assert done.returncode in (0, 1), title
        return done.returncode == 0

    assert len(ISSUES) == PAGE.count("```c++") - 1
    shown = {title: is_shown(number, title) for number, (title, _, _) in enumerate(ISSUES)}
    assert [title for title, versions, _ in ISSUES if shown[title] != (version in versions)] == []
