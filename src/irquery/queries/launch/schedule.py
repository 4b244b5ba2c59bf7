"""Work out the order in which MindSpore launches the kernels of a back-end graph, with its default `exec_order="bfs"`.

A graph is not printed in that order. MindSpore launches a kernel when all its inputs are made, breadth first. But it
lets the readers of a collective wait until nothing else is ready, so that the device computes while the ranks talk.
"""

from __future__ import annotations

from collections import Counter, deque

from irquery.model.graph import Graph, Node
from irquery.model.operators import DEPEND_OPS, is_communication, is_kernel

_EAGER_MARK = "eager_depend"
"""The attribute of a Depend that waits for the launch of a collective, and not for its result."""


class _Wiring:
    """Who waits for whom. Nodes that only arrange weights and constants wait for nothing, and are left out."""

    def __init__(self, graph: Graph, result: Node) -> None:
        self.inputs: dict[Node, list[Node]] = {}
        for node in graph.topological_order():
            inputs = [each for each in node.inputs if isinstance(each, Node) and each in self.inputs]
            if inputs or is_kernel(node.op):
                self.inputs[node] = inputs
        self.users: dict[Node, list[Node]] = {result: []}
        """In the order in which a search from the return meets them. That order breaks all ties."""
        queue = [result]
        for node in queue:
            for each in self.inputs.get(node, ()):
                if each not in self.users:
                    queue.append(each)
                self.users.setdefault(each, []).append(node)
        self.starts = self._find_starts(result)

    def _find_starts(self, result: Node) -> list[Node]:
        """Return the kernels that wait for nothing; the last one starts first.

        Most kernels that read only weights are made to wait for a kernel near their user, which saves memory.
        """
        unseen_users = {node: len(users) for node, users in self.users.items()}
        starts: list[Node] = []
        plumbing, kernels = deque([result] if result in self.inputs else []), deque[Node]()
        waits = []
        while plumbing or kernels:
            node = (plumbing or kernels).popleft()
            for each in reversed(self.inputs[node]):
                unseen_users[each] -= 1
                if unseen_users[each] == 0:
                    (kernels if is_kernel(each.op) else plumbing).append(each)
                    if starts and is_kernel(each.op):
                        waits.append((starts.pop(), each))
            if not self.inputs[node]:
                starts.append(node)
        for node, awaited in waits:
            self.users[awaited].append(node)
        return starts


class _Scheduler:
    def __init__(self, wiring: _Wiring) -> None:
        self._users = wiring.users
        self._awaited = Counter(user for users in wiring.users.values() for user in users)
        self._ordinary: deque[Node] = deque()
        self._urgent: deque[Node] = deque()
        """What follows from the result of a collective."""
        self._in_flight: deque[Node] = deque()
        self._fused_in_flight: Node | None = None
        """A collective with `fusion` stays in flight until the next one of its group, or until the very end."""
        self._fused_group: object = None
        self.order: list[Node] = []
        starts = list(wiring.starts)
        while self._urgent or self._ordinary or self._in_flight or self._fused_in_flight or starts:
            if queue := self._urgent or self._ordinary:
                self._launch(queue.popleft(), queue)
            elif self._in_flight:
                self._finish(self._in_flight.popleft(), self._urgent)
            elif self._fused_in_flight:
                self._finish_fused()
            else:
                self._ordinary.append(starts.pop())

    def _launch(self, node: Node, queue: deque[Node]) -> None:
        if is_kernel(node.op):
            self.order.append(node)
        if not is_communication(node.op):
            self._finish(node, queue)
            return
        group = node.attr("group")
        if node.attr("fusion") and self._fused_group in (None, group) and "sync_bn_group" not in str(group):
            self._finish_fused()
            self._fused_in_flight, self._fused_group = node, group
        else:
            self._in_flight.append(node)
        self._urgent += [user for user in self._users[node] if _is_eager(user, node) and self._is_last_wait(user)]

    def _finish_fused(self) -> None:
        if self._fused_in_flight:
            self._finish(self._fused_in_flight, self._urgent)
        self._fused_in_flight = None

    def _finish(self, node: Node, queue: deque[Node]) -> None:
        """Queue the users that waited only for this node. A chain goes on at once; other users go to the back."""
        users = self._users[node]
        later = []
        for user in users:
            if _is_eager(user, node) or not self._is_last_wait(user):
                continue
            if len(users) == 1 or not is_kernel(user.op):
                queue.appendleft(user)
            else:
                later.append(user)
        # Collectives and computations take turns.
        queue += sorted(later, key=lambda user: is_communication(user.op) == is_communication(node.op))

    def _is_last_wait(self, user: Node) -> bool:
        self._awaited[user] -= 1
        return self._awaited[user] == 0


def _is_eager(user: Node, node: Node) -> bool:
    return user.op in DEPEND_OPS and is_communication(node.op) and user.has_attr(_EAGER_MARK)


def schedule(graph: Graph) -> list[Node]:
    """Return the kernels of one graph, in launch order."""
    return _Scheduler(_Wiring(graph, graph.result)).order if graph.result else []
