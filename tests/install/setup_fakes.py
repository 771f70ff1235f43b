"""A stub of apt-get, apt-cache, micromamba, patchelf or ldd, depending on the name it runs as.

Files in the folder $FAKE_WORLD say what the mirror holds, and `calls` there logs every call.
"""

import os
import shutil
import signal
import sys
from pathlib import Path


def apt_get(world, arguments):
    if "indextargets" in arguments:
        print((world / "targets").read_text())
    elif "update" in arguments:
        configuration = Path(arguments[0].removeprefix("--config-file="))
        _, _, mirror, suite, *_ = (configuration.parent / "sources.list").read_text().split()
        if "//good.invalid/" not in mirror or (world / f"no-{suite}").exists():
            sys.exit("E: The repository does not have a Release file.")
    else:
        shutil.copy(next(world.glob("*.tar.gz" if "source" in arguments else "*.deb")), ".")


def apt_cache(world, arguments):
    suite = Path(arguments[0].removeprefix("--config-file=")).parent.name
    choices = (f"version-{suite}-{arguments[-1]}", f"version-{suite}", "version")
    version = next(world / name for name in choices if (world / name).exists()).read_text()
    index = "Sources" if arguments[-1] == "rocrand" else "amd64 Packages"
    print(f" {arguments[-1]} | {version} | http://good.invalid/debian {suite}/main {index}")


def micromamba(world, arguments):
    libraries = Path(arguments[arguments.index("--prefix") + 1], "lib")
    (libraries / "amdgcn/bitcode").mkdir(parents=True)
    for name in ("amdgcn/bitcode/ocml.bc", "libamdhip64.so.6", "libhsa.so.1.0", "libstdc++.so"):
        (libraries / name).write_text(name)
    (libraries / "libhsa.so.1").symlink_to("libhsa.so.1.0")
    (libraries.parent / "bin").mkdir()
    (libraries.parent / "bin/patchelf").symlink_to(sys.argv[0])
    if (world / "kill").exists():
        os.kill(os.getppid(), signal.SIGKILL)


def ldd(world, arguments):
    resolved = f"{Path(arguments[0]).parent}/./libhsa.so.1 (0x7f00)"
    print(f"\tlibhsa.so.1 => {'not found' if (world / 'unloadable').exists() else resolved}")
    print("\tlibc.so.6 => /lib/libc.so.6 (0x7f10)")


def main():
    world = Path(os.environ["FAKE_WORLD"])
    name = Path(sys.argv[0]).name
    arguments = sys.argv[1:]
    with (world / "calls").open("a") as log:
        print(name, *arguments, file=log)
    for word in (name, *arguments):
        if word.isidentifier() and (world / f"fail-{word}").exists():
            sys.exit((world / f"fail-{word}").read_text())
    tools = {"apt-get": apt_get, "apt-cache": apt_cache, "ldd": ldd, "patchelf": lambda *_: None}
    tools.get(name, micromamba)(world, arguments)


if __name__ == "__main__":
    main()
