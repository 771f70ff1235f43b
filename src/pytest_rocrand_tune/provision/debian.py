"""Downloads from Debian's `sid` through a private apt state, which leaves the system's alone."""

import re
import shutil
from functools import cached_property
from pathlib import Path

from ..model.errors import TuneError
from .tools import ToolError, run_tool

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# Suites of the main archive. The security archive, whose suites have a suffix, has no sid.
_SUITE = re.compile(r"bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable")
_BAD_SIGNATURE = re.compile(r"NO_PUBKEY|EXPKEYSIG|Missing key|is not signed")
_OWN_COPY = (
    "With a rocRAND checkout (--rocrand-src) and a ROCm installation (ROCM_PATH) "
    "you need no set-up."
)


def configured_mirrors() -> list[str]:
    """The addresses in this machine's apt sources that may be Debian's archive, likeliest first."""
    if not shutil.which("apt-get"):
        raise TuneError(f"The set-up is for Debian, and apt-get is not on PATH. {_OWN_COPY}")
    # apt reads its own sources, one-line or deb822, even before the first `apt-get update`.
    fields = "--format=$(COMPONENT) $(RELEASE) $(REPO_URI)"
    targets = run_tool(["apt-get", "indextargets", "--no-release-info", fields])
    rows = (line.split(maxsplit=2) for line in targets.splitlines())
    mirrors = dict.fromkeys(
        row[2]
        for row in rows
        if len(row) == 3
        and row[0] == "main"
        and _SUITE.fullmatch(row[1])
        and not row[2].startswith("cdrom:")
    )
    if not mirrors:
        raise TuneError(f"apt's sources name no mirror of Debian 12 or later. {_OWN_COPY}")
    # Other publishers also call their suites "bookworm".
    return sorted(mirrors, key=lambda address: not address.rstrip("/").endswith("/debian"))


class Sid:
    """Fetches the package lists into `folder` when they are first needed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def source_tarball(self, name: str, version: str) -> Path:
        """The upstream tarball of a source package."""
        wanted = self._pinned(name, version, "Sources")
        return self._download(["source", "--download-only", "--tar-only", wanted], "*.orig.tar.*z")

    def package(self, name: str, version: str) -> Path:
        """The `.deb` of a binary package."""
        wanted = self._pinned(name, version, "Packages")
        return self._download(["download", wanted], f"{name}_*.deb")

    def _download(self, words: list[str], pattern: str) -> Path:
        run_tool(["apt-get", self._configuration, *words], self._folder)
        path = next(self._folder.glob(pattern), None)
        if path is None:
            raise TuneError(f"`apt-get {' '.join(words)}` left no file named {pattern}.")
        return path

    def _pinned(self, name: str, version: str, index: str) -> str:
        """`name=version`, with whichever Debian revision of that upstream version sid has."""
        table = run_tool(["apt-cache", self._configuration, "madison", name])
        rows = (line.split("|") for line in table.splitlines())
        offered = [row[1].strip() for row in rows if row[-1].strip().endswith(index)]
        for candidate in offered:
            if re.match(rf"{re.escape(version)}[-+]", candidate):
                return f"{name}={candidate}"
        raise TuneError(
            f"Debian's sid no longer has {name} {version}: "
            f"it offers {', '.join(offered) or 'no version'}. {_OWN_COPY}"
        )

    @cached_property
    def _configuration(self) -> str:
        """The option that points apt at the private state, once that holds sid's lists."""
        mirrors = configured_mirrors()
        option = self._write_configuration()
        errors = []
        for mirror in mirrors:
            (self._folder / "sources.list").write_text(
                "".join(
                    f"{kind} [signed-by={_KEYRING}] {mirror} sid main\n"
                    for kind in ("deb", "deb-src")
                )
            )
            try:
                run_tool(["apt-get", option, "--error-on=any", "update"])
            except ToolError as error:
                errors.append(str(error))
            else:
                return option
        if _BAD_SIGNATURE.search(errors[0]):
            advice = (
                "sid's signing key is newer than this machine's keyring, or the keyring is "
                "missing. Run `sudo apt-get update && sudo apt-get install debian-archive-keyring`."
            )
        else:
            advice = "Check the network, and that the mirror in apt's sources carries sid."
        raise TuneError(f"Cannot read the package lists of Debian's sid. {errors[0]}\n{advice}")

    def _write_configuration(self) -> str:
        for name in ("lists/partial", "cache", "empty"):
            (self._folder / name).mkdir(parents=True)
        for name in ("status", "preferences"):
            (self._folder / name).touch()
        places = {
            "Etc::SourceList": "sources.list",
            "Etc::SourceParts": "empty",
            "Etc::Preferences": "preferences",
            "Etc::PreferencesParts": "empty",
            "State::Lists": "lists",
            "State::status": "status",
            "Cache": "cache",
        }
        # Proxies and credentials stay. The system's hooks need root and act on the system's state.
        cleared = ("APT::Update", "APT::Default-Release", "APT::Architectures")
        path = self._folder / "apt.conf"
        path.write_text(
            "".join(f"#clear {key};\n" for key in cleared)
            + "".join(f'Dir::{key} "{self._folder / name}";\n' for key, name in places.items())
            + 'Acquire::Languages "none";\nAcquire::Retries "3";\n'
        )
        return f"--config-file={path}"
