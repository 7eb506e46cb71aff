"""Writes the Python function that runs a kernel's iterations, for one signature and processor.

compiled_loop.cpp calls the host's. A GPU's is the work of one thread, on the tiles that
loop_launch.hpp describes.
"""

from collections.abc import Iterable
from typing import Any

import numba
import numpy as np

from placid import _operators, _views
from placid._signature import ROW_LIST, Argument, Role, Signature
from placid._views import Memory, View

BLOCK_THREADS = 256
SHARED_BYTES = 16 * BLOCK_THREADS  # for each reduction

_WORDS = numba.types.CPointer(numba.types.int64)
HOST_TYPES = _WORDS, _WORDS, _WORDS, numba.types.int64, numba.types.int64
GPU_TYPES = _WORDS, _WORDS, _WORDS, _WORDS, numba.types.int64


def _indented(lines: Iterable[str]) -> list[str]:
    return ["    " + line for line in lines]


def _listed(items: Iterable[object]) -> str:
    return "".join(f"{each}, " for each in items)


def type_of(argument: Argument, signature: Signature, on_gpu: bool) -> Any:
    """Numba's type for what the kernel gets."""
    if argument.role == Role.NUMBER:
        return numba.from_dtype(argument.dtype)
    if not on_gpu:
        return View(argument, Memory(is_checked=signature.is_checked))
    is_constant = signature.is_unrolled and argument.role == Role.READ
    return View(argument, Memory(_views.GLOBAL_MEMORY, is_constant))


class LoopSource:
    """`text` defines run(). It needs `names`, `body`, and operatorK for each reduction K."""

    def __init__(self, signature: Signature, on_gpu: bool) -> None:
        self._signature, self._on_gpu = signature, on_gpu
        self._passed: list[str] = []
        self._totals = range(len(signature.reductions))
        self.names: dict[str, Any] = {
            "as_number": _views.as_number,
            "as_view": _views.as_view,
            "name_iteration": _views.name_iteration,
            "unsigned": np.uint32,
        }
        lines = self._unpack()
        if not on_gpu:
            header = "def run(own, views, box, share, is_first):"
            lines += self._host_loops()
        else:
            # `ids` has the thread's and the block's x, y and z, the block's size in each, and
            # the address of the shared memory.
            header = "def run(own, views, tile, ids, distance):"
            lines += self._gpu_reduction() if signature.reductions else self._gpu_thread()
        self.text = "\n".join([header, *_indented(lines), ""])

    def _view(self, name: str, kind: View, words: Iterable[object]) -> str:
        self.names[f"{name}_type"] = kind
        return f"{name} = as_view({name}_type, ({_listed(words)}))"

    def _cells(self, name: str, of: Argument, address: str, space: int) -> str:
        """A plain list of a reduction's values."""
        kind = View(Argument(Role.WRITTEN, of.dtype, rank=1, unit=0), Memory(space))
        return self._view(name, kind, [address, *[0] * 6])

    def _unpack(self) -> list[str]:
        lines, own, first, total = [], 0, 0, 0
        space = _views.GLOBAL_MEMORY if self._on_gpu else 0
        for number, each in enumerate(self._signature.arguments):
            name = f"x{number}"
            if each.role == Role.REDUCED:
                lines.append(self._cells(f"results{total}", each, f"views[{first}]", space))
                self.names[f"number{total}"] = each.dtype.type
                self.names[f"identity{total}"] = _operators.identity(each.operator, each.dtype)
                total += 1
            elif each.role == Role.NUMBER:
                self.names[f"{name}_type"] = numba.from_dtype(each.dtype)
                lines.append(f"{name} = as_number({name}_type, own, {own})")
            else:
                words = [f"views[{first + i}]" for i in range(each.view_words)]
                words += [f"own[{own + d}]" for d in range(each.rank)]
                lines.append(self._view(name, type_of(each, self._signature, self._on_gpu), words))
            self._passed += [] if each.role == Role.REDUCED else [name]
            own += each.own_words
            first += each.view_words
        if self._signature.is_scattered:
            words = [f"views[{first + i}]" for i in range(ROW_LIST.view_words)]
            lines.append(self._view("listed", View(ROW_LIST, Memory(space)), [*words, "0"]))
        return lines

    def _scattered_indices(self, number: str) -> list[str]:
        """As detail::scattered."""
        signature = self._signature
        lines = [f"rest = listed[listed.lo[0] + {number}] if listed.hi > listed.lo else {number}"]
        for d in reversed(range(signature.indices)):
            count, origin, skipped, tile, period = (
                f"own[{signature.own_words + 5 * d + i}]" for i in range(5)
            )
            lines.append(f"step = {f'rest % {count}' if d > 0 else 'rest'} + {skipped}")
            lines.append(f"i{d} = {origin} + step // {tile} * {period} + step % {tile}")
            lines += [f"rest //= {count}"] if d > 0 else []
        if signature.is_checked and not self._on_gpu:
            padded = (f"i{d}" if d < signature.indices else 0 for d in range(4))
            lines.append(f"name_iteration({signature.indices}, {_listed(padded)})")
        return lines

    def _iteration(self, axes: list[str]) -> list[str]:
        """The axes are the loop's dimensions, from the fastest to the slowest."""
        signature = self._signature
        lines, indices = [], axes if signature.is_reversed else axes[::-1]
        if signature.is_scattered:
            lines = self._scattered_indices(axes[0])
            indices = [f"i{d}" for d in range(signature.indices)]
        call = f"body({_listed(indices[: signature.indices] + self._passed)})"
        if not self._totals:
            return [*lines, call]
        lines.append(f"{', '.join(f'value{k}' for k in self._totals)} = {call}")
        return lines + [self._combine(k, f"total{k}", f"number{k}(value{k})") for k in self._totals]

    @staticmethod
    def _combine(k: int, total: str, value: str) -> str:
        return f"{total} = number{k}(operator{k}({total}, {value}))"

    def _host_loops(self) -> list[str]:
        rank = self._signature.rank
        lines = self._iteration([f"at{axis}" for axis in range(rank)])
        for axis in range(rank):
            d = axis if self._signature.is_reversed else rank - 1 - axis
            lines = [f"for at{axis} in range(lo{d}, hi{d}):", *_indented(lines)]
        return [
            *(f"lo{d}, hi{d} = box[{d}], box[{4 + d}]" for d in range(rank)),
            *(f"total{k} = identity{k} if is_first else results{k}[share]" for k in self._totals),
            *lines,
            *(f"results{k}[share] = total{k}" for k in self._totals),
        ]

    def _gpu_thread(self) -> list[str]:
        """As detail::run_thread."""
        rank, is_unrolled = self._signature.rank, self._signature.is_unrolled
        stepping = min(rank - 1, 2)
        pace, unroll = (BLOCK_THREADS, 2) if rank == 1 else (1, 4)
        by_axis = ["steps" if axis == stepping else "1" for axis in range(3)]
        lines = [
            f"steps = {'tile[9] & 0xFFFFFFFF' if is_unrolled else 1}",
            f"at0 = tile[8] + ids[3] * ids[6] * {by_axis[0]} + ids[0]",
            f"at1 = tile[1] + (ids[4] * ids[7] + ids[1]) * {by_axis[1]}",
            f"at3, z_block = {'divmod(ids[5], tile[9] >> 32)' if rank == 4 else '0, ids[5]'}",
            f"at2 = tile[2] + (z_block * ids[8] + ids[2]) * {by_axis[2]}",
            "at3 += tile[3]",
        ]
        for axis in set(range(min(rank, 3))) - {stepping}:
            lines += [f"if not tile[{axis}] <= at{axis} < tile[{4 + axis}]:", "    return"]

        def iteration_at(offset: object) -> list[str]:
            moved = {stepping: f"at{stepping} + {offset}"}
            return self._iteration([moved.get(axis, f"at{axis}") for axis in range(rank)])

        at, lo, hi = f"at{stepping}", f"tile[{stepping}]", f"tile[{4 + stepping}]"
        if is_unrolled:
            lines.append(f"if steps > 1 and {lo} <= {at} < {hi} - {(unroll - 1) * pace}:")
            for step in range(unroll):
                lines += _indented(iteration_at(step * pace))
            lines.append("    return")
        inside = [f"if {lo} <= {at} + offset < {hi}:", *_indented(iteration_at("offset"))]
        return [*lines, f"for offset in range(0, steps * {pace}, {pace}):", *_indented(inside)]

    def _gpu_reduction(self) -> list[str]:
        """As detail::reduce_thread if `distance` is 0. Later calls halve the block's totals."""
        rank = self._signature.rank
        lines = [
            self._cells(f"totals{k}", each, f"ids[9] + {k * SHARED_BYTES}", _views.SHARED_MEMORY)
            for k, each in enumerate(self._signature.reductions)
        ]
        halving = [
            self._combine(k, f"totals{k}[ids[0]]", f"totals{k}[ids[0] + distance]")
            for k in self._totals
        ]
        halving += ["if distance == 1:"]
        halving += [f"    results{k}[ids[3]] = totals{k}[0]" for k in self._totals]
        lines += ["if ids[0] < distance:", *_indented(halving), "if distance > 0:", "    return"]
        lines += [f"thread = ids[3] * {BLOCK_THREADS} + ids[0]", "left = unsigned(thread)"]
        step = ["carry = 0"]
        for axis in range(rank - 1):
            lines.append(f"extent = unsigned(tile[{12 + axis // 2}] >> {32 * (axis % 2)})")
            lines.append(f"at{axis} = tile[{axis}] + unsigned(left % extent)")
            lines.append("left = unsigned(left // extent)")
            step.append(f"at{axis} += tile[{8 + axis}] + carry")
            step.append(f"carry = 1 if at{axis} >= tile[{4 + axis}] else 0")
            step.append(f"at{axis} -= carry * (tile[{4 + axis}] - tile[{axis}])")
        step.append(f"at{rank - 1} += tile[{7 + rank}] + carry")
        return [
            *lines,
            f"at{rank - 1} = tile[{rank - 1}] + left",
            *(f"total{k} = identity{k}" for k in self._totals),
            "for _ in range(tile[14] + (thread < (tile[15] & 0xFFFFFFFF))):",
            *_indented(self._iteration([f"at{axis}" for axis in range(rank)]) + step),
            *(f"totals{k}[ids[0]] = total{k}" for k in self._totals),
        ]
