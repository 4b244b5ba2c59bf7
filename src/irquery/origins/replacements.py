"""Find the earlier operations that one new kernel took the place of, where no body says so.

That is a fused kernel at dump level 1, or one such as `AddRmsNorm`. Only what the wiring proves is given.
"""

from __future__ import annotations

from collections.abc import Iterator, Set

from irquery.model.full_names import expanded_op
from irquery.model.operators import FUSED_PREFIX, INSERTED_OPS, ITEM_OPS
from irquery.origins.flow import Operation
from irquery.origins.pairing import Pairing
from irquery.origins.source import MOST_CANDIDATES, Candidates

_MOST_MEMBERS = 64


def find_replacements(pairing: Pairing) -> dict[Operation, list[Candidates]]:
    """Return, for each kernel, the candidates for each of its members that is known."""
    kernels = [each for each in pairing.flow.operations if _may_be_replacement(each, pairing)]
    taken = pairing.taken() if kernels else set()
    found = {kernel: _members(kernel, pairing, taken) for kernel in kernels}
    return {kernel: sorted(members, key=sorted) for kernel, members in found.items() if members}


def _may_be_replacement(operation: Operation, pairing: Pairing) -> bool:
    node = operation.computing_node
    if node is None or operation.op in pairing.source.by_op or operation.call.is_fused:
        return False
    return operation.op.startswith(FUSED_PREFIX) or (any(node.fused_stacks) and not expanded_op(node.scope))


def _members(kernel: Operation, pairing: Pairing, taken: Set[Operation]) -> set[Candidates]:
    values = [_only(pairing.values(each)) for each in kernel.inputs]
    inputs = set(filter(None, values))
    results = set(_results(kernel, pairing)) - inputs - taken
    if all(values) and (between := _between(inputs, results, taken)):
        return {frozenset([each]) for each in between}
    if not kernel.op.startswith(FUSED_PREFIX):
        return set()
    # Other fused kernels may hold some of the operations in between. But this one has a reader of each of its inputs.
    readers = {frozenset(value.users) - taken for value in inputs if len(value.users) <= MOST_CANDIDATES}
    return {frozenset([each]) for each in results} | set(filter(None, readers))


def _only(candidates: Set[Operation] | None) -> Operation | None:
    return next(iter(candidates)) if candidates and len(candidates) == 1 else None


def _results(kernel: Operation, pairing: Pairing) -> Iterator[Operation]:
    """Yield the earlier values that the users of a kernel read in its place."""
    outputs = [kernel]
    for output in outputs:
        for user in output.users:
            other = _only(pairing.candidates.get(user))
            if other is None and user.op in ITEM_OPS | INSERTED_OPS:
                outputs.append(user)
            elif other and not pairing.is_part(user) and len(other.inputs) == len(user.inputs):
                yield other.inputs[user.inputs.index(output)]


def _between(inputs: Set[Operation], results: Set[Operation], taken: Set[Operation]) -> Set[Operation]:
    """Return the operations that compute the results from just these inputs, if there are such."""
    members = list(results)
    reached: set[Operation] = set()
    for member in members:
        if member in taken or member.computing_node is None or len(members) > _MOST_MEMBERS:
            return set()
        reached.update(inputs & set(member.inputs))
        members += [each for each in dict.fromkeys(member.inputs) if each not in inputs and each not in members]
    return set(members) if reached == inputs else set()
