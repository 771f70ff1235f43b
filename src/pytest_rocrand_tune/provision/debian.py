"""Downloads from Debian's archive through a private apt state, which leaves the system's alone."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from ..model.errors import TuneError
from ..programs import run_tool
from .layout import version_key

Index = Literal["Sources", "Packages"]

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# Suites of the main archive. The security archive, whose suites have a suffix, has no sid.
_SUITE = re.compile(r"bookworm|trixie|forky|duke|sid|(old)*stable|testing|unstable")
_BAD_SIGNATURE = re.compile(r"NO_PUBKEY|EXPKEYSIG|Missing key|is not signed")
OWN_COPY = (
    "With a rocRAND checkout (--rocrand-src) and a ROCm installation (ROCM_PATH) "
    "you need no set-up."
)


def configured_mirrors() -> list[str]:
    """The addresses in this machine's apt sources that may be Debian's archive, likeliest first."""
    if not shutil.which("apt-get"):
        raise TuneError(f"The set-up is for Debian, and apt-get is not on PATH. {OWN_COPY}")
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
        raise TuneError(f"apt's sources name no mirror of Debian 12 or later. {OWN_COPY}")
    # Other publishers also call their suites "bookworm".
    return sorted(mirrors, key=lambda address: not address.rstrip("/").endswith("/debian"))


@dataclass(frozen=True)
class Offer:
    """A version of a package that a suite has."""

    suite: "Suite"
    name: str
    revision: str  # Debian's whole version, such as 6.4.3-5

    @property
    def version(self) -> str:
        """Upstream's, such as 6.4.3."""
        return re.split(r"[^\d.]", self.revision.rpartition(":")[2])[0].strip(".")

    def source_tarball(self) -> Path:
        """The upstream tarball of a source package."""
        words = ["source", "--download-only", "--tar-only", f"{self.name}={self.revision}"]
        return self.suite.download(words, "*.orig.tar.*z")

    def package(self) -> Path:
        """The `.deb` of a binary package."""
        words = ["download", f"{self.name}={self.revision}"]
        return self.suite.download(words, f"{self.name}_*.deb")


class Debian:
    """sid, and testing, which keeps a version for a while after sid has moved on."""

    def __init__(self, folder: Path) -> None:
        self._sid = Suite("sid", folder / "sid")
        self._testing = Suite("testing", folder / "testing")
        self._experimental = Suite("experimental", folder / "experimental")

    def find_exactly(self, name: str, version: str) -> Offer | None:
        """A binary package of that upstream version, which may also be one that sid awaits."""
        for suite in (self._sid, self._experimental, self._testing):
            for offer in suite.offers(name, "Packages"):
                if offer.version == version:
                    return offer
        return None

    def find(self, name: str, version: str, index: Index) -> Offer:
        """That upstream version if either suite has it, or else the next one after it."""
        offers = self._sid.offers(name, index)
        if all(offer.version != version for offer in offers):
            with suppress(TuneError):  # a mirror need not carry testing
                offers += self._testing.offers(name, index)
        usable = [x for x in offers if version_key(x.version) >= version_key(version)]
        if not usable:
            offered = ", ".join(dict.fromkeys(x.revision for x in offers)) or "no version"
            raise TuneError(
                f"Debian has no {name} {version} or later: it offers {offered}. {OWN_COPY}"
            )
        return min(usable, key=lambda offer: version_key(offer.version))


class Suite:
    """Fetches the package lists into `folder` when they are first needed."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder

    def offers(self, name: str, index: Index) -> list[Offer]:
        table = run_tool(["apt-cache", self._configuration, "madison", name])
        rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
        return [Offer(self, name, row[1]) for row in rows if row[-1].endswith(index)]

    def download(self, words: list[str], pattern: str) -> Path:
        run_tool(["apt-get", self._configuration, *words], self._folder)
        path = next(self._folder.glob(pattern), None)
        if path is None:
            raise TuneError(f"`apt-get {' '.join(words)}` left no file named {pattern}.")
        return path

    @cached_property
    def _configuration(self) -> str:
        """The option that points apt at the private state, once that holds the lists."""
        mirrors = configured_mirrors()
        option = self._write_configuration()
        errors = []
        for mirror in mirrors:
            (self._folder / "sources.list").write_text(
                "".join(
                    f"{kind} [signed-by={_KEYRING}] {mirror} {self.name} main\n"
                    for kind in ("deb", "deb-src")
                )
            )
            try:
                run_tool(["apt-get", option, "--error-on=any", "update"])
            except TuneError as error:
                errors.append(str(error))
            else:
                return option
        if _BAD_SIGNATURE.search(errors[0]):
            advice = (
                "Its signing key is newer than this machine's keyring, or the keyring is "
                "missing. Run `sudo apt-get update && sudo apt-get install debian-archive-keyring`."
            )
        else:
            advice = f"Check the network, and that the mirror in apt's sources carries {self.name}."
        raise TuneError(
            f"Cannot read the package lists of Debian's {self.name}. {errors[0]}\n{advice}"
        )

    def _write_configuration(self) -> str:
        for name in ("lists/partial", "cache", "empty"):
            (self._folder / name).mkdir(parents=True, exist_ok=True)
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
