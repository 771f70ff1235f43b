"""Builds tiny shared libraries that pass for a librocrand.so."""

import subprocess

import msgspec

DEVICE_ONLY = "int rocrand_create_generator() { return 0; }\n"
VERSION = "int rocrand_get_version(int* x) { *x = 300300; return 0; }\n"


def shared_library(folder, name, source, *inputs):
    """Compile C source into a shared library. One that is named like rocRAND gets no soname."""
    soname = [] if "rocrand" in name else [f"-Wl,-soname,{name}"]
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o", name]
    command += ["-Wl,--no-as-needed", *inputs, *soname]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)
    return folder / name


def fake_rocrand(folder, source, *inputs):
    """Build a librocrand.so that depends on a HIP runtime, which is not left beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    runtime = shared_library(folder, "libamdhip64.so.6", "")
    library = shared_library(folder, "librocrand.so", source, runtime, *inputs)
    runtime.unlink()
    return library


def add_section(library, name, content):
    file = library.with_name("section.bin")
    file.write_bytes(content)
    subprocess.run(["objcopy", f"--add-section={name}={file}", library], check=True)
    file.unlink()


def refer_to_kpack(library, *search_paths):
    """Add the section with which AMD's packages name the archives that hold the device code."""
    reference = {"kernel_name": "lib/librocrand.so.1", "kpack_search_paths": search_paths}
    add_section(library, ".rocm_kpack_ref", msgspec.msgpack.encode(reference))
