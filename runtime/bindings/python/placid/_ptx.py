"""Turns the LLVM code that Numba has made for one thread into a GPU's kernel.

So a kernel has one meaning on the host and on GPUs, and needs no more of CUDA than its driver. Only
functions such as sin() come from the toolkit, as libdevice.
"""

import re
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from placid._loop_source import BLOCK_THREADS, SHARED_BYTES
from placid._signature import Signature

_TRIPLE = "nvptx64-nvidia-cuda"
_LIBRARY_MATH = (
    r"a?(?:sin|cos|tan)h?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p|b)?|powi?|cbrt|erfc?|hypot"
)
_LIBRARY_MATH += "|[lt]gamma|fmod|ldexp|nextafter|remainder"
_CALLED_MATH = re.compile(
    rf"@(?:llvm\.({_LIBRARY_MATH})\.f(32|64)(?:\.i32)?|(?:numba_)?({_LIBRARY_MATH}|gamma)(f?))\("
)
# LLVM ends the process at an intrinsic that it cannot translate, so only these may be left.
_NATIVE = re.compile(
    r"llvm\.(nvvm|lifetime|assume|experimental\.noalias|mem(cpy|set|move)|trap|abs|[su](min|max|cmp)"
    r"|[su](add|sub|mul)\.(with|sat)|ct(pop|lz|tz)|bswap|bitreverse|fsh[lr]|is\.fpclass|sqrt|fabs"
    r"|floor|ceil|trunc|rint|nearbyint|round(even)?|fma|fmuladd|copysign|(min|max)(num|imum))\b"
    r"|__nvvm_reflect"
)


class NotForGpus(Exception):
    """Its argument is the reason."""


def _with_library_math(text: str) -> str:
    def renamed(found: re.Match[str]) -> str:
        name = found[1] or found[3].replace("gamma", "tgamma").replace("ltg", "lg")
        return f"@__nv_{name.replace('ttg', 'tg')}{'f' if found[2] == '32' or found[4] else ''}("

    text = _CALLED_MATH.sub(renamed, text)
    for kind, name in ("double", "fmod"), ("float", "fmodf"):
        text = re.sub(
            rf"= frem (?:\w+ )*?{kind} ([^,]+), ([^,\n]+)",
            rf"= call {kind} @__nv_{name}({kind} \1, {kind} \2)",
            text,
        )
        text += f"\ndeclare {kind} @__nv_{name}({kind}, {kind})"
    # Two names may now be one.
    declaration = re.compile(r"^declare .*?(@__nv_\w+).*$", re.MULTILINE)
    once = {each[1]: each[0] for each in declaration.finditer(text)}
    return "\n".join([declaration.sub("", text), *once.values()])


def _entry(function: str, signature: Signature) -> str:
    """It takes a tile, the body and the views, and calls the function with their addresses."""
    reduces = bool(signature.reductions)
    sizes = {
        "tile": 16 if reduces else 11,
        "own": signature.body_words,
        "views": max(signature.view_words, 1),
    }
    lines = ["%result = alloca ptr", "%raised = alloca ptr", "%ids = alloca [10 x i64]"]
    for name, words in sizes.items():
        lines.append(f"%{name} = alloca [{words} x i64]")
        lines.append(f"store [{words} x i64] %given_{name}, ptr %{name}")
    registers = [f"{name}.{axis}" for name in ("tid", "ctaid", "ntid") for axis in "xyz"]
    for i, register in enumerate(registers):
        lines.append(f"%narrow{i} = call i32 @llvm.nvvm.read.ptx.sreg.{register}()")
        lines.append(f"%id{i} = zext i32 %narrow{i} to i64")
    lines.append("%id9 = ptrtoint ptr addrspace(3) @totals to i64")
    for i in range(10):
        lines.append(f"%at{i} = getelementptr i64, ptr %ids, i64 {i}")
        lines.append(f"store i64 %id{i}, ptr %at{i}")
    if signature.starts_early and not signature.is_unrolled:
        wait = r"griddepcontrol.wait;\0A griddepcontrol.launch_dependents;"
        lines.append(f'call void asm sideeffect "{wait}", "~{{memory}}"()')
    halvings = [BLOCK_THREADS >> i for i in range(1, BLOCK_THREADS.bit_length())]
    for distance in [0, *halvings] if reduces else [0]:
        lines += ["call void @llvm.nvvm.barrier0()"] if distance > 0 else []
        lines.append(
            f'%status{distance} = call i32 @"{function}"(ptr %result, ptr %raised, ptr %own, '
            f"ptr %views, ptr %tile, ptr %ids, i64 {distance}) alwaysinline"
        )
        # Numba returns 0 or -2. An exception cannot leave a GPU, and must not pass unseen.
        lines.append(f"switch i32 %status{distance}, label %fault [")
        lines.append(f"i32 0, label %after{distance} i32 -2, label %after{distance} ]")
        lines.append(f"after{distance}:")
    parameters = ", ".join(f"[{words} x i64] %given_{name}" for name, words in sizes.items())
    shared = SHARED_BYTES * len(signature.reductions)
    return "\n".join(
        [
            f"@totals = internal addrspace(3) global [{shared} x i8] undef, align 16",
            f"define ptx_kernel void @placid_kernel({parameters})",
            f'"nvvm.maxntid"="{BLOCK_THREADS}" {{',
            *lines,
            "ret void\nfault:\ncall void @llvm.trap()\nunreachable\n}",
        ]
    )


def _optimise(module: Any, machine: Any) -> list[str]:
    """Returns the names of what it still calls, and a GPU lacks."""
    module.triple, module.data_layout = _TRIPLE, str(machine.target_data)
    for each in [*module.functions, *module.global_variables]:
        if not each.is_declaration and each.name != "placid_kernel" and "llvm." not in each.name:
            each.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    missing = [
        each for each in [*module.functions, *module.global_variables] if each.is_declaration
    ]
    return [each.name for each in missing if not _NATIVE.match(each.name)]


def _libdevice() -> Any:
    from cuda import pathfinder

    try:
        return llvm.parse_bitcode(Path(pathfinder.find_bitcode_lib("device")).read_bytes())
    except pathfinder.BitcodeLibNotFoundError as problem:
        raise NotForGpus(
            "its mathematical functions need the CUDA toolkit's libdevice. Set CUDA_HOME, or "
            "pip install 'placid[cuda]'"
        ) from problem


def to_ptx(code: str, function: str, signature: Signature) -> str:
    """`function` is the name of the thread's function in `code`. Raises NotForGpus."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    gpu, version = ("sm_90", "+ptx78") if signature.starts_early else ("sm_60", "+ptx70")
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(gpu, version, opt=3)
    portable = re.sub(r"^target .*$", "", _with_library_math(code), flags=re.MULTILINE)
    module = llvm.parse_assembly(f"{portable}\n{_entry(function, signature)}")
    missing = _optimise(module, machine)
    if any(name.startswith("__nv_") for name in missing):
        library = _libdevice()
        library.triple, library.data_layout = module.triple, module.data_layout
        module.link_in(library)
        missing = _optimise(module, machine)
    if missing:
        raise NotForGpus(
            "there it cannot make arrays, lists or text, print, or draw random numbers. It needs "
            + ", ".join(missing[:3])
        )
    return str(machine.emit_assembly(module))
