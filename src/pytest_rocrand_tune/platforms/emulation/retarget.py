"""Turns the textual LLVM IR of AMD device code into a module that compiles for the CPU.

The address spaces become one, shared memory becomes local to the system thread that runs a block,
and intrinsics become calls of kernels/emulator/intrinsics.cpp. Anything that the emulator lacks
becomes a call that names it and aborts, so it stops only a kernel that reaches it.

It works on text because no binding of LLVM reads the bitcode of every ROCm's clang.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_NAME = r'(?:"[^"]+"|[\w.$-]+)'
_SHARED_BYTES = 64 * 2**10  # This must match kernels/stub_runtime/launch.hpp.
_MAX_THREADS = 1024

_KERNEL = re.compile(rf"define .*\bamdgpu_kernel void @({_NAME})\((.*)\)[^()]* #(\d+)")
_BOUNDS = re.compile(r'^attributes #(\d+) = .*"amdgpu-flat-work-group-size"="\d+,(\d+)"', re.M)
_DYNAMIC_SHARED = re.compile(rf"^@({_NAME}) = external .*\baddrspace\(3\) global .*\n", re.M)
_CALL = re.compile(
    rf"  (?:(?P<result>%{_NAME}) = )?(?:\w*tail )?call (?P<type>.*?) "
    r"(?:@llvm\.(?P<intrinsic>(?:amdgcn\.|canonicalize|read_register|readcyclecounter)[\w.]*)"
    r'|asm [\w ]*"(?P<assembly>[^"]*)", "(?P<constraints>[^"]*)"'
    r"|@(?P<library>__assert_fail|__ockl_f?printf\w*|__ockl_hostcall\w*|__ockl_dm_\w+))"
    r"\((?P<arguments>.*)\)[^()]*"
)
# In a call, flags, a calling convention and attributes may precede the return type.
_BEFORE_TYPE = re.compile(
    r"(?:(?:fast|fastcc|nnan|ninf|nsz|arcp|contract|afn|reassoc|noundef|nonnull|noalias|zeroext"
    r"|signext|align \d+|(?:range|nofpclass|dereferenceable\w*)\([^)]*\)) )*"
)
# Pointers to shared memory and to a lane's stack have 32 bits on a GPU, and 64 here.
_SHORT_POINTER = re.compile(
    r"(?:(?:load|store)(?: volatile| atomic)*|inttoptr .* to) ptr addrspace\([35]\)"
)
_GPU_ANNOTATIONS = re.compile(
    r',? addrspace\(\d+\)| amdgpu_kernel| #\d+\b| syncscope\("[^"]*"\)|, !amdgpu\.[\w.]+ !\d+'
    r"|, !noalias\.addrspace !\d+| (?:afn|arcp|inreg)(?= )"
)
_DROPPED = re.compile(r"target |attributes #|declare .*@llvm\.(?:amdgcn\.|canonicalize)")
# This is the only inline assembly in rocRAND. It is used for gfx8, gfx900 to gfx909 and gfx1030.
_MULTIPLY_ADD = "v_mad_u64_u32 $0, $1, $2, $3, $4"


def retarget(module: str, intrinsics: str) -> str:
    """Return the CPU form of a module. `intrinsics` is the text of emulator/intrinsics.cpp."""
    known = re.findall(r'^(INTRINSIC|WAVE_OPERATION)\("([\w.]+)"', intrinsics, re.M)
    return _Retargeting({name: kind for kind, name in known}).convert(module)


@dataclass
class _Retargeting:
    """Holds the state of one module's conversion."""

    kinds: dict[str, str]  # The macro that defines each supported intrinsic, by its name.
    additions: dict[str, None] = field(default_factory=dict)  # An ordered set of lines to append.

    def convert(self, module: str) -> str:
        """Rewrite the module line by line, and append the definitions that the new lines need."""
        bounds = dict(_BOUNDS.findall(module))
        lines = []
        for number, line in enumerate(self._merge_dynamic_shared(module).split("\n")):
            if _DROPPED.match(line):
                continue
            if kernel := _KERNEL.match(line):
                threads = int(bounds.get(kernel[3], _MAX_THREADS))
                self._add(_descriptor(kernel[1], _GPU_ANNOTATIONS.sub("", kernel[2]), threads))
                line = re.sub(r"\bbyref\((?:\"[^\"]*\"|[^)])*\)", "", line)
            elif line.startswith("@"):
                line = _convert_global(line)
            elif " call " in line and (call := _CALL.fullmatch(_GPU_ANNOTATIONS.sub("", line))):
                line = self._call(call, number)
            elif " addrspace(" in line and _SHORT_POINTER.search(line):
                what = "a 32-bit pointer to shared or private memory that is kept as data"
                line = f"{self._abort_call(what, number)}\n{line}"
            if not line.startswith("@"):
                line = _GPU_ANNOTATIONS.sub("", line).replace("addrspacecast ", "bitcast ")
            lines.append(line)
        return "\n".join([*lines, *self.additions, ""])

    def _merge_dynamic_shared(self, module: str) -> str:
        """Replace all `extern __shared__` arrays with one, since they start at the same address."""
        for name in _DYNAMIC_SHARED.findall(module):
            module = re.sub(rf"@{re.escape(name)}(?![\w.$-]| = )", "@launch.shared", module)
            self._add(
                f"@launch.shared = internal thread_local global [{_SHARED_BYTES} x i8] undef, "
                "align 64"
            )
        return _DYNAMIC_SHARED.sub("", module)

    def _call(self, call: re.Match[str], site: int) -> str:
        """Return the CPU code for a call of an intrinsic, of assembly or of the device library."""
        result = call["result"]
        name = call["intrinsic"]
        returned = _BEFORE_TYPE.sub("", call["type"], count=1)
        arguments = [_type_and_value(argument) for argument in _split(call["arguments"])]
        if name in self.kinds:
            if self.kinds[name] == "WAVE_OPERATION":
                arguments.insert(0, ("i32", str(site)))
            types = ", ".join(kind for kind, _ in arguments)
            self._add(f"declare {returned} @emulated.{name}({types})")
            values = ", ".join(map(" ".join, arguments))
            assignment = f"{result} = " if result else ""
            return f"  {assignment}call {returned} @emulated.{name}({values})"
        # Empty assembly only keeps the optimiser from moving code.
        if call["assembly"] == "" and not result:
            return ""
        if call["assembly"] == "" and re.fullmatch("=[vs],0", call["constraints"]):
            return f"  {result} = freeze {' '.join(arguments[0])}"
        if call["assembly"] == _MULTIPLY_ADD:
            return _multiply_add(result, returned, [value for _, value in arguments], site)
        abort = self._abort_call(_description(call), site)
        return f"{abort}\n  {result} = freeze {returned} poison" if result else abort

    def _abort_call(self, what: str, site: int) -> str:
        """Return a call that aborts with a message. `what` must be escaped as an LLVM string."""
        length = len(re.sub(r"\\(?:\\|\w\w)", ".", what)) + 1
        self._add(f'@refused.{site} = private constant [{length} x i8] c"{what}\\00"')
        self._add("declare void @tune_cannot_run(ptr)")
        return f"  call void @tune_cannot_run(ptr @refused.{site})"

    def _add(self, text: str) -> None:
        self.additions[text] = None


def _description(call: re.Match[str]) -> str:
    """Return the words that complete the message "the emulator cannot run ..." for a call."""
    if call["intrinsic"]:
        return f"the intrinsic llvm.{call['intrinsic']}"
    if call["library"] == "__assert_fail":
        return "on: an assertion in device code has failed"
    if call["library"]:
        return f"the device library's {call['library']}"
    return f"the inline assembly `{call['assembly']}`"


def _convert_global(line: str) -> str:
    """Return the CPU form of a global variable, leaving the text of a string constant unchanged."""
    line, quote, text = line.partition(' c"')
    line = re.sub(r"((?:\w*unnamed_addr )?)addrspace\(3\) global", r"thread_local \1global", line)
    return _GPU_ANNOTATIONS.sub("", line).replace("addrspacecast ", "bitcast ") + quote + text


def _descriptor(quoted: str, parameters: str, max_threads: int) -> str:
    """Return IR for a `Kernel` of emulator/lane.hpp, and a function that unpacks its arguments."""
    name = quoted.strip('"')
    steps, values, sizes = [], [], []
    for k, parameter in enumerate(_split(parameters)):
        steps += [f"%at{k} = getelementptr ptr, ptr %all, i64 {k}", f"%p{k} = load ptr, ptr %at{k}"]
        if by_reference := re.search(r"\bbyref\(((?:\"[^\"]*\"|[^)])*)\)", parameter):
            kind = by_reference[1]
            values.append(f"ptr %p{k}")
        else:
            kind = _type_and_value(parameter)[0]
            steps.append(f"%v{k} = load {kind}, ptr %p{k}")
            extension = "".join(re.findall(r" (?:zeroext|signext)\b", parameter))
            values.append(f"{kind}{extension} %v{k}")
        sizes.append(f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)")
    steps += [f"call void @{quoted}({', '.join(values)}) noinline", "ret void"]
    return "\n".join(
        [
            f'define internal void @"{name}.run"(ptr %all) {{',
            *steps,
            "}",
            f'@"{name}.sizes" = private constant [{len(sizes)} x i64] [{", ".join(sizes)}]',
            f'@"{name}.descriptor" = constant {{ ptr, i32, i32, ptr }} {{ ptr @"{name}.run", '
            f'i32 {max_threads}, i32 {len(sizes)}, ptr @"{name}.sizes" }}',
        ]
    )


def _multiply_add(result: str, returned: str, values: list[str], site: int) -> str:
    """Return IR for `v_mad_u64_u32`, which computes `x * y + z`.

    The carry, a mask with a bit for each lane, is left undefined because rocRAND does not read it.
    """
    x, y, z = values
    return (
        f"  %x.{site} = zext i32 {x} to i64\n"
        f"  %y.{site} = zext i32 {y} to i64\n"
        f"  %product.{site} = mul i64 %x.{site}, %y.{site}\n"
        f"  %sum.{site} = add i64 %product.{site}, {z}\n"
        f"  {result} = insertvalue {returned} poison, i64 %sum.{site}, 0"
    )


def _type_and_value(argument: str) -> tuple[str, str]:
    """Return an argument's type and value, without the attributes between them."""
    words = list(_split(argument, " "))
    return words[0], words[-1]


def _split(text: str, separator: str = ",") -> Iterator[str]:
    """Split text at the separators that are outside all brackets and quotes."""
    depth = start = 0
    for token in re.finditer(r'"[^"]*"|[][(){}<>, ]', text):
        if token[0] in "([{<":
            depth += 1
        elif token[0] in ")]}>":
            depth -= 1
        elif token[0] == separator and depth == 0:
            yield text[start : token.start()].strip()
            start = token.end()
    if text.strip():
        yield text[start:].strip()
