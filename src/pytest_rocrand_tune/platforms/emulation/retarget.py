"""Turns LLVM's text form of AMD device code into a module that compiles for the CPU.

The address spaces become one, shared memory becomes local to the system thread that runs a block,
and intrinsics become calls of kernels/emulator/intrinsics.cpp. Whatever has no counterpart there
becomes a call that names it and ends the process, so it stops only a kernel that reaches it.

It works on text because no binding of LLVM reads the bitcode of every ROCm's clang.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_NAME = r'(?:"[^"]+"|[\w.$-]+)'
_SHARED_BYTES = 64 * 2**10  # as in kernels/emulator/launch.hpp
_MOST_THREADS = 1024

_KERNEL = re.compile(rf"define .*\bamdgpu_kernel void @({_NAME})\((.*)\)[^()]* #(\d+)")
_BOUNDS = re.compile(r'^attributes #(\d+) = .*"amdgpu-flat-work-group-size"="\d+,(\d+)"', re.M)
_LAUNCH_SHARED = re.compile(rf"^@({_NAME}) = external .*\baddrspace\(3\) global .*\n", re.M)
_CALL = re.compile(
    rf"  (?:(?P<result>%{_NAME}) = )?(?:\w*tail )?call (?P<type>.*?) "
    r"(?:@llvm\.(?P<intrinsic>(?:amdgcn\.|canonicalize|read_register|readcyclecounter)[\w.]*)"
    r'|asm [\w ]*"(?P<assembly>[^"]*)", "(?P<constraints>[^"]*)"'
    r"|@(?P<library>__assert_fail|__ockl_f?printf\w*|__ockl_hostcall\w*|__ockl_dm_\w+))"
    r"\((?P<arguments>.*)\)[^()]*"
)
# What may stand before a type in a call: flags, a calling convention and attributes.
_BEFORE_TYPE = re.compile(
    r"(?:(?:fast|fastcc|nnan|ninf|nsz|arcp|contract|afn|reassoc|noundef|nonnull|noalias|zeroext"
    r"|signext|align \d+|(?:range|nofpclass|dereferenceable\w*)\([^)]*\)) )*"
)
# Pointers to shared memory and to a lane's stack have 32 bits on a GPU, and 64 here.
_SHORT_POINTER = re.compile(
    r"(?:(?:load|store)(?: volatile| atomic)*|inttoptr .* to) ptr addrspace\([35]\)"
)
_OF_THE_GPU = re.compile(
    r',? addrspace\(\d+\)| amdgpu_kernel| #\d+\b| syncscope\("[^"]*"\)|, !amdgpu\.[\w.]+ !\d+'
    r"|, !noalias\.addrspace !\d+| (?:afn|arcp|inreg)(?= )"
)
_DROPPED = re.compile(r"target |attributes #|declare .*@llvm\.(?:amdgcn\.|canonicalize)")
# The one instruction that rocRAND writes by hand, for gfx8, gfx900 to gfx909 and gfx1030.
_MULTIPLY_ADD = "v_mad_u64_u32 $0, $1, $2, $3, $4"


def retarget(module: str, intrinsics: str) -> str:
    """`intrinsics` is the text of kernels/emulator/intrinsics.cpp."""
    known = re.findall(r'^(INTRINSIC|WAVE_OPERATION)\("([\w.]+)"', intrinsics, re.M)
    return _Retargeting({name: kind for kind, name in known}).of(module)


@dataclass
class _Retargeting:
    kinds: dict[str, str]  # of the intrinsics that can be run
    additions: dict[str, None] = field(default_factory=dict)  # lines for the module's end

    def of(self, module: str) -> str:
        bounds = dict(_BOUNDS.findall(module))
        lines = []
        for number, line in enumerate(self._with_launch_shared(module).split("\n")):
            if _DROPPED.match(line):
                continue
            if kernel := _KERNEL.match(line):
                threads = int(bounds.get(kernel[3], _MOST_THREADS))
                self._add(_descriptor(kernel[1], _OF_THE_GPU.sub("", kernel[2]), threads))
                line = re.sub(r"\bbyref\((?:\"[^\"]*\"|[^)])*\)", "", line)
            elif line.startswith("@"):
                line = _global(line)
            elif " call " in line and (call := _CALL.fullmatch(_OF_THE_GPU.sub("", line))):
                line = self._call(call, number)
            elif " addrspace(" in line and _SHORT_POINTER.search(line):
                what = "a 32-bit pointer to shared or private memory that is kept as data"
                line = f"{self._refusal(what, number)}\n{line}"
            if not line.startswith("@"):
                line = _OF_THE_GPU.sub("", line).replace("addrspacecast ", "bitcast ")
            lines.append(line)
        return "\n".join([*lines, *self.additions, ""])

    def _with_launch_shared(self, module: str) -> str:
        """Every `extern __shared__` array starts at the memory that the launch adds."""
        for name in _LAUNCH_SHARED.findall(module):
            module = re.sub(rf"@{re.escape(name)}(?![\w.$-]| = )", "@launch.shared", module)
            self._add(
                f"@launch.shared = internal thread_local global [{_SHARED_BYTES} x i8] undef, "
                "align 64"
            )
        return _LAUNCH_SHARED.sub("", module)

    def _call(self, call: re.Match[str], site: int) -> str:
        result, name = call["result"], call["intrinsic"]
        returned = _BEFORE_TYPE.sub("", call["type"], count=1)
        arguments = [_type_and_value(x) for x in _split(call["arguments"])]
        if name in self.kinds:
            if self.kinds[name] == "WAVE_OPERATION":
                arguments.insert(0, ("i32", str(site)))
            types = ", ".join(kind for kind, _ in arguments)
            self._add(f"declare {returned} @emulated.{name}({types})")
            values = ", ".join(map(" ".join, arguments))
            return f"  {f'{result} = ' if result else ''}call {returned} @emulated.{name}({values})"
        # Empty assembly only keeps the optimiser from moving code.
        if call["assembly"] == "" and not result:
            return ""
        if call["assembly"] == "" and re.fullmatch("=[vs],0", call["constraints"]):
            return f"  {result} = freeze {' '.join(arguments[0])}"
        if call["assembly"] == _MULTIPLY_ADD:
            return _multiply_add(result, returned, [value for _, value in arguments], site)
        refusal = self._refusal(_description(call), site)
        return f"{refusal}\n  {result} = freeze {returned} poison" if result else refusal

    def _refusal(self, what: str, site: int) -> str:
        """`what` is escaped as LLVM's strings are."""
        length = len(re.sub(r"\\(?:\\|\w\w)", ".", what)) + 1
        self._add(f'@refused.{site} = private constant [{length} x i8] c"{what}\\00"')
        self._add("declare void @tune_cannot_run(ptr)")
        return f"  call void @tune_cannot_run(ptr @refused.{site})"

    def _add(self, text: str) -> None:
        self.additions[text] = None


def _description(call: re.Match[str]) -> str:
    if call["intrinsic"]:
        return f"the intrinsic llvm.{call['intrinsic']}"
    if call["library"] == "__assert_fail":
        return "on: an assertion in device code has failed"
    if call["library"]:
        return f"the device library's {call['library']}"
    return f"the inline assembly `{call['assembly']}`"


def _global(line: str) -> str:
    """The text of a string constant stays as it is."""
    line, quote, text = line.partition(' c"')
    line = re.sub(r"((?:\w*unnamed_addr )?)addrspace\(3\) global", r"thread_local \1global", line)
    return _OF_THE_GPU.sub("", line).replace("addrspacecast ", "bitcast ") + quote + text


def _descriptor(quoted: str, parameters: str, max_threads: int) -> str:
    """The `Kernel` of kernels/emulator/lane.hpp, and the function that unpacks the arguments."""
    name, steps, values, sizes = quoted.strip('"'), [], [], []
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
    """The carry, a mask with a bit for each lane, is left undefined: rocRAND does not read it."""
    x, y, z = values
    return (
        f"  %x.{site} = zext i32 {x} to i64\n"
        f"  %y.{site} = zext i32 {y} to i64\n"
        f"  %product.{site} = mul i64 %x.{site}, %y.{site}\n"
        f"  %sum.{site} = add i64 %product.{site}, {z}\n"
        f"  {result} = insertvalue {returned} poison, i64 %sum.{site}, 0"
    )


def _type_and_value(argument: str) -> tuple[str, str]:
    """Without the attributes between them."""
    words = list(_split(argument, " "))
    return words[0], words[-1]


def _split(text: str, separator: str = ",") -> Iterator[str]:
    """At the separators that are outside all brackets and quotes."""
    depth = start = 0
    for token in re.finditer(r'"[^"]*"|[][(){}<>, ]', text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == separator and depth == 0:
            yield text[start : token.start()].strip()
            start = token.end()
    if text.strip():
        yield text[start:].strip()
