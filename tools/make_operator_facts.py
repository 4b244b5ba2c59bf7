"""Write what MindSpore's definitions say about memory and communication, for each operator.

    python tools/make_operator_facts.py

Run it on 64-bit Linux, with a Python that has MindSpore. It needs `nm`. The wheel has no definitions as text, so
this reads the compiled `OpDef` records, whose layout is in `op_def.h`.
"""

import ctypes
import inspect
import re
import subprocess
from pathlib import Path

import mindspore
from mindspore import ops
from mindspore.ops import auto_generate
from mindspore.ops.operations import _grad_ops, _inner_ops, comm_ops, manually_defined, math_ops, nn_ops

TABLE = Path(__file__).parent.parent / "src/irquery/model/operator_facts.txt"
LIBRARY = Path(mindspore.__file__).parent / "lib/libmindspore_ops.so"
STRING = 6
"""`DT_STR` of `OP_DTYPE`. The `group` of a convolution is a number."""
GROUP_NAMES = ("group", "group_ep", "group_tp")


class Vector(ctypes.Structure):
    _fields_ = (("begin", ctypes.c_void_p), ("end", ctypes.c_void_p), ("capacity", ctypes.c_void_p))

    def items(self, kind):
        return [kind.from_address(each) for each in range(self.begin or 0, self.end or 0, ctypes.sizeof(kind))]


# The wheel is built with the old layout of C++ strings, in which a string is one pointer.
class Argument(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p), ("dtype", ctypes.c_int64), ("is_init", ctypes.c_bool), ("handler", ctypes.c_char_p),
        ("casts", Vector), ("is_optional", ctypes.c_bool),
    )  # fmt: skip


class Output(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("dtype", ctypes.c_int64), ("reused_input", ctypes.c_int64))


class Record(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p), ("arguments", Vector), ("outputs", Vector), ("signatures", Vector),
        ("indexes", ctypes.c_char * 56), ("functions", ctypes.c_void_p),
        ("is_dispatched", ctypes.c_bool), ("is_view", ctypes.c_bool), ("is_graph_view", ctypes.c_bool),
    )  # fmt: skip


def records():
    library = ctypes.CDLL(str(LIBRARY))
    symbols = subprocess.run(["nm", "-DP", LIBRARY], capture_output=True, text=True, check=True).stdout
    for symbol, size in re.findall(r"(?m)^(_ZN9mindspore3ops\d+g[A-Z]\w*E) [BD] \w+ (\w+)$", symbols):
        if int(size, 16) != ctypes.sizeof(Record):
            raise SystemExit("the records have another size; compare the structures here with op_def.h")
        yield Record.in_dll(library, symbol)


def primitives():
    for module in (ops.operations, auto_generate, _grad_ops, _inner_ops, comm_ops, manually_defined, math_ops, nn_ops):
        for name, primitive in inspect.getmembers(module, inspect.isclass):
            if issubclass(primitive, ops.Primitive):
                yield name, primitive


def written_inputs(primitive):
    """Python cannot look into a signature, so read its source."""
    owner = next((each for each in primitive.__mro__ if "__mindspore_signature__" in vars(each)), None)
    source = inspect.getsource(owner).partition("__mindspore_signature__")[2].partition("def ")[0] if owner else ""
    return [number for number, each in enumerate(source.split("make_sig(")[1:]) if "RW_WRITE" in each]


def facts():
    table = {}
    compiled = {record.name.decode(): record for record in records()}
    for name, record in compiled.items():
        arguments, outputs = record.arguments.items(Argument), record.outputs.items(Output)
        words = table[name] = {}
        if record.is_graph_view:  # `is_view` is for PyNative mode.
            words["view"] = ""
        if reused := [f"{number}:{each.reused_input}" for number, each in enumerate(outputs) if each.reused_input >= 0]:
            words["reuses"] = ",".join(reused)
        if any(each.name.decode() in GROUP_NAMES and each.dtype == STRING for each in arguments):
            words["communicates"] = ""
    for name, primitive in primitives():
        group = inspect.signature(primitive.__init__).parameters.get("group")
        if group and isinstance(group.default, str | None):
            table.setdefault(name, {})["communicates"] = ""
        if written := written_inputs(primitive):
            words = table.setdefault(name, {})
            words["writes"] = ",".join(map(str, written))
            if name not in compiled:  # An older primitive returns what it writes, in that order.
                words["reuses"] = ",".join(f"{output}:{number}" for output, number in enumerate(written))
    return table


if __name__ == "__main__":
    lines = [f"# Written by tools/make_operator_facts.py from MindSpore {mindspore.__version__}."]
    for name, words in sorted(facts().items()):
        if words:
            lines.append(" ".join([name, *(f"{key}={value}" if value else key for key, value in words.items())]))
    TABLE.write_text("\n".join(lines) + "\n")
