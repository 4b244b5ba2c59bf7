"""What a node calls, and in which layer, in the words of the user's program."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from irquery.model.graph import BRANCH_MARK, Graph, Input, Node, Parameter, Primitive, Unresolved, show_input
from irquery.model.operators import DEPEND_OPS, PARTIAL_OPS, operator_name
from irquery.model.traversal import look_through
from irquery.model.values import Object, Raw

_MADE_UP_NAME = re.compile(r"(?:equiv_\d+_)?(?:\[?(?:CNode|ValueNode|Parameter)\]?_?)?\d*|@.*")
_NO_NAMES = ("ClassType", "InterpretedObject")
"""What a file prints for a class or an object of Python's, in place of its name."""
_LOOKUPS = ("resolve", "getattr")
_WRAPPERS = PARTIAL_OPS | DEPEND_OPS | {"J", "_get_cache_prim"}


def function_name(graph_name: str) -> str:
    """The function that a graph was made from: `↓__main___Net_construct_4` is `Net.construct`."""
    name = BRANCH_MARK.sub("", graph_name.removeprefix("@"))
    name = re.sub(r"^(?:\d+_)*[▸◂▶◀]*|(?:[._]\d+)+$", "", name)
    if cell := re.search(r"(?:^|_)([A-Z]\w*)_construct$", name) or re.fullmatch(r"construct\.(\w+)", name):
        name = f"{cell[1]}.construct"
    if name in ("Default", "Default.construct"):  # Some releases give this name to a cell.
        return "construct"
    return name or graph_name


def variable_name(value: Node | Parameter) -> str | None:
    """The program's name for a value; None if the compiler made the name up."""
    name = (value.name or "").rpartition("$")[2].lstrip("фΦ▸▽")
    return None if _MADE_UP_NAME.fullmatch(name) else name


def captured_name(reference: Unresolved) -> str | None:
    """The name in a reference to a parameter of an outer graph."""
    found = re.search(r"para\d*_[фΦ▸▽]*(\w+)", reference.text)
    return found[1] if found and not _MADE_UP_NAME.fullmatch(found[1]) else None


def looked_up_name(value: Input | Primitive) -> str | None:
    """For a node that only looks up a name or an attribute, that name."""
    if not isinstance(value, Node) or value.op.lower() not in _LOOKUPS or len(value.inputs) < 2:
        return None
    name = value.inputs[1]
    if not isinstance(name, str | Object):
        return None
    return (name if isinstance(name, str) else name.text).removeprefix("__main__.")


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def plain_name(node: Node) -> str:
    """The operator or the looked-up function that a node calls, in lower case and without underscores."""
    return _plain(looked_up_name(node.callee) or node.op)


def calls_one_of(node: Node, ops: Iterable[str]) -> bool:
    """Whether a node calls one of these operators, also where it has only looked the name up."""
    return plain_name(node) in map(_plain, ops)


def is_unpacking(node: Node) -> bool:
    """Whether this is `f(*args)` or `f(key=value)`. Each is a call of a helper, with `f` as its first input."""
    if isinstance(node.callee, Node) or not node.inputs:
        return False
    return "unpackcall" in show_input(node.callee).lower().replace("_", "")


def _quoted_source(node: Node) -> str | None:
    """The source text of a node: its own columns, or else its whole line."""
    frame = node.frames[-1] if node.frames else None
    if frame is None or not frame.text:
        return None
    text = frame.text.encode("utf-8", "replace")
    if frame.column is not None and frame.end_line == frame.line:
        text = text[frame.column : frame.end_column]
    return text.decode("utf-8", "replace").strip() or None


def _called_in_source(node: Node) -> str | None:
    """The name of the one call that a node's source spells: `self.fc`, or `Tile` for `P.Tile()(x)`."""
    source = _quoted_source(node) or ""
    made_and_called = re.findall(r"\b(\w+)\([^()]*\)\(", source)
    called = made_and_called or re.findall(r"(?<![\w.])([\w.]+)\(", source)
    return str(called[0]) if len(called) == 1 else None


def _callee_name(callee: Input | Primitive) -> str | None:
    seen = set()
    while isinstance(callee, Node) and callee not in seen:
        seen.add(callee)
        if name := looked_up_name(callee):
            return name
        if is_unpacking(callee):  # `norm = ops.LogSoftmax(axis=2)` made the operator that is called.
            return variable_name(callee) or _callee_name(callee.inputs[0])
        if calls_one_of(callee, _WRAPPERS) and callee.inputs:
            callee = callee.inputs[0]
        elif "getitem" in plain_name(callee):
            return variable_name(callee) or _quoted_source(callee)
        else:
            callee = callee.callee  # `ops.Reshape()(x, s)` calls the result of calling Reshape.
    if isinstance(callee, Graph | Unresolved):
        text = show_input(callee)
        return function_name(text) if text.startswith("@") else None
    if isinstance(callee, Parameter):
        return variable_name(callee)
    if isinstance(callee, Primitive):
        return None if callee.name.startswith(_NO_NAMES) else callee.name
    if isinstance(callee, Node | Raw):
        return None
    text = operator_name(callee) if isinstance(callee, str) else show_input(callee)
    if class_name := re.search(r"class '(?:[\w.]+\.)?(\w+)'", text):
        return class_name[1]
    return None if text.startswith(_NO_NAMES) else text


def known_name(node: Node) -> str | None:
    """Name what a node calls or looks up, if the file holds a name for it."""
    if node.op == "PyInterpret" and node.inputs and isinstance(node.inputs[0], Object):
        return node.inputs[0].text.strip("'")  # The Python expression that is run.
    name = looked_up_name(node) or _callee_name(node.inputs[0] if is_unpacking(node) else node.callee)
    if name == "construct" and not is_unpacking(node):  # Every cell has this name. The source may tell which it is.
        return _called_in_source(node) or name
    return name


def best_name(node: Node) -> str:
    """Name what a node calls or looks up. Where the file holds no name, take it from the source."""
    frame = node.frames[-1] if node.frames else None
    marks_the_call = frame is not None and frame.column is not None and frame.end_line == frame.line
    return known_name(node) or _called_in_source(node) or (marks_the_call and _quoted_source(node)) or "a function"


def _scope_layer(node: Node) -> str:
    parts = (node.scope or "").split("/")
    return "/".join(part for part in parts if re.fullmatch(r"[\w.]+-(?!expand$|op\d+$)\w+", part))


def layer_of(node: Node, callers: Sequence[Node] = ()) -> str | None:
    """The path of cells that holds a node, such as `body-SequentialCell/0-Conv2d`, or else its weight's owner."""
    layer = ""
    for each in (*callers, node):
        # A function that several layers call may have no scope, or that of another layer.
        inner = _scope_layer(each)
        if not layer or inner.startswith(layer + "/"):
            layer = inner
    if layer:
        return layer
    inputs = map(look_through, node.inputs)
    owners = {value.name.rpartition(".")[0] for value in inputs if isinstance(value, Parameter) and value.is_weight}
    return (owners.pop() or None) if len(owners) == 1 else None
