"""Downloads from Debian's archive with a private apt state, leaving the system's unchanged."""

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
NO_SETUP_NEEDED = (
    "`rocrand-tune setup` is not needed if you have a rocRAND checkout (--rocrand-src) and a ROCm "
    "installation (ROCM_PATH)."
)


def configured_mirrors() -> list[str]:
    """Return the addresses in apt's sources that may be Debian's archive, likeliest first."""
    if not shutil.which("apt-get"):
        raise TuneError(
            f"Setup works only on Debian, and apt-get is not on PATH. {NO_SETUP_NEEDED}"
        )
    # apt reads its own sources, one-line or deb822, even before the first `apt-get update`.
    fields = "--format=$(COMPONENT) $(RELEASE) $(REPO_URI)"
    targets = run_tool(["apt-get", "indextargets", "--no-release-info", fields])
    rows = [line.split(maxsplit=2) for line in targets.splitlines()]
    sources = [row for row in rows if len(row) == 3]
    mirrors = dict.fromkeys(
        address
        for component, suite, address in sources
        if component == "main" and _SUITE.fullmatch(suite) and not address.startswith("cdrom:")
    )
    if not mirrors:
        raise TuneError(f"apt's sources name no mirror of Debian 12 or later. {NO_SETUP_NEEDED}")
    # Other publishers also call their suites "bookworm", so prefer addresses ending in /debian.
    return sorted(mirrors, key=lambda address: not address.rstrip("/").endswith("/debian"))


@dataclass(frozen=True)
class Offer:
    """One version of a package that is available in a suite."""

    suite: "Suite"
    name: str
    revision: str  # Debian's full version, such as 6.4.3-5

    @property
    def version(self) -> str:
        """Return the upstream version, such as 6.4.3."""
        without_epoch = self.revision.rpartition(":")[2]
        return re.split(r"[^\d.]", without_epoch)[0].strip(".")

    def source_tarball(self) -> Path:
        """Download the upstream tarball of a source package, and return its path."""
        arguments = ["source", "--download-only", "--tar-only", f"{self.name}={self.revision}"]
        return self.suite.download(arguments, "*.orig.tar.*z")

    def package(self) -> Path:
        """Download the `.deb` file of a binary package, and return its path."""
        arguments = ["download", f"{self.name}={self.revision}"]
        return self.suite.download(arguments, f"{self.name}_*.deb")


class Debian:
    """The suites that we download from.

    sid comes first. testing keeps a version for a while after sid has moved on, and experimental
    has versions that have not reached sid yet.
    """

    def __init__(self, folder: Path) -> None:
        self._sid = Suite("sid", folder / "sid")
        self._testing = Suite("testing", folder / "testing")
        self._experimental = Suite("experimental", folder / "experimental")

    def find_exactly(self, name: str, version: str) -> Offer | None:
        """Return a binary package of exactly this upstream version from any suite, or None."""
        for suite in (self._sid, self._experimental, self._testing):
            for offer in suite.offers(name, "Packages"):
                if offer.version == version:
                    return offer
        return None

    def find(self, name: str, version: str, index: Index) -> Offer:
        """Return this upstream version from sid or testing, or else the next later version."""
        offers = self._sid.offers(name, index)
        if all(offer.version != version for offer in offers):
            with suppress(TuneError):  # a mirror need not carry testing
                offers += self._testing.offers(name, index)
        usable = [offer for offer in offers if version_key(offer.version) >= version_key(version)]
        if not usable:
            offered = ", ".join(dict.fromkeys(offer.revision for offer in offers)) or "no version"
            raise TuneError(
                f"Debian has no {name} {version} or later: it offers {offered}. {NO_SETUP_NEEDED}"
            )
        return min(usable, key=lambda offer: version_key(offer.version))


class Suite:
    """One Debian suite, whose package lists are fetched into `folder` when first needed."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self._folder = folder

    def offers(self, name: str, index: Index) -> list[Offer]:
        """Return the versions of a source or binary package that this suite has."""
        table = run_tool(["apt-cache", self._configuration, "madison", name])
        rows = [line.split("|") for line in table.splitlines()]  # name | version | origin
        in_index = [row for row in rows if row[-1].strip().endswith(index)]
        return [Offer(self, name, row[1].strip()) for row in in_index]

    def download(self, arguments: list[str], pattern: str) -> Path:
        """Run apt-get with these arguments, and return the downloaded file that matches."""
        run_tool(["apt-get", self._configuration, *arguments], self._folder)
        path = next(self._folder.glob(pattern), None)
        if path is None:
            raise TuneError(f"`apt-get {' '.join(arguments)}` downloaded no file named {pattern}.")
        return path

    @cached_property
    def _configuration(self) -> str:
        """Return the option that points apt at the private state, after fetching its lists."""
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
        """Create the private apt state, and return the option that selects it."""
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
        # Keep the system's proxies and credentials, but not its hooks: those need root access, and
        # act on the system's state.
        cleared = ("APT::Update", "APT::Default-Release", "APT::Architectures")
        lines = [f"#clear {key};" for key in cleared]
        lines += [f'Dir::{key} "{self._folder / name}";' for key, name in places.items()]
        lines += ['Acquire::Languages "none";', 'Acquire::Retries "3";', ""]
        path = self._folder / "apt.conf"
        path.write_text("\n".join(lines))
        return f"--config-file={path}"
