"""Join the names of dumped tensors to the nodes of a back-end graph."""

from __future__ import annotations

from collections.abc import Mapping

from irquery.files.tensor_names import TensorName, spellings
from irquery.model.graph import Module, Node, Parameter

# These only arrange values and order; nothing runs for them.
_NOT_KERNELS = {"load", "depend", "maketuple", "make_tuple", "tuplegetitem", "tuple_getitem", "updatestate", "return"}


class Kernels:
    """A graph's nodes and parameters, by the ways in which file names spell them."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._whole: dict[str, list[Node]] = {}
        self._last: dict[str, list[Node]] = {}
        for node in module.nodes:
            if node.full_name:
                *whole, last = spellings(node.full_name)
                for key in {*whole, node.full_name}:
                    self._whole.setdefault(key, []).append(node)
                self._last.setdefault(last, []).append(node)
        self._parameters = {key: each for each in module.parameters for key in (*spellings(each.name), each.name)}
        self._parameters.update({each.name: each for each in module.parameters})

    def nodes(self, name: TensorName) -> list[Node]:
        """Return the nodes that a file's name fits. The naming rule loses characters, so there may be two."""
        nodes = self._whole.get(name.name) or self._last.get(name.name, [])
        if name.op == "Parameter" or self.parameter(name):  # 1.2 gives a Load the name of its weight.
            return []
        return [node for node in nodes if node.op == name.op] or nodes

    def parameter(self, name: TensorName) -> Parameter | None:
        return self._parameters.get(name.name) if name.op in (None, "Parameter") else None


def execution_order(module: Module, listed: Mapping[str, int] | None) -> dict[Node, int]:
    """Return each kernel's place: as an execution-order file lists it, or else as the graph is printed."""
    if listed is not None:
        return {node: listed[name] for node in module.nodes if (name := node.full_name or "") in listed}
    return {node: place for place, node in enumerate(n for n in module.nodes if n.op.lower() not in _NOT_KERNELS)}
