"""The launch order of a back-end graph: from a file that lists it, or else worked out from the graph."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from irquery.errors import IrqueryError
from irquery.files.io import read_text
from irquery.files.paths import rank_folder
from irquery.files.stage_names import LAUNCHED_STAGES, parse_name
from irquery.files.tables import plain_title, read_table
from irquery.gaps import Note, Notify, Remark
from irquery.model.full_names import last_segment, name_pattern, strip_op_number
from irquery.model.graph import Module, Node, post_order
from irquery.model.operators import INLINED_BRANCH_OPS, STREAM_OPS, is_kernel
from irquery.parser.saved import saved_header, saved_row
from irquery.queries.launch.branches import inlined_ifs
from irquery.queries.launch.schedule import schedule

_DRY_RUN_FOLDER = "execute_order"
_LISTED, _UNSURE = "listed", "unsure"


class LaunchOrder(NamedTuple):
    """`file` lists the order. It is None if the order was worked out."""

    kernels: list[Node]
    file: str | None = None
    is_unsure: bool = False
    """Whether it was worked out for a run whose executor launches in another order."""

    @property
    def kind(self) -> str:
        if self.file:
            return _LISTED
        return _UNSURE if self.is_unsure else "worked out"

    @property
    def places(self) -> dict[Node, int]:
        return {node: place for place, node in enumerate(self.kernels)}


def data_dump_order_file(near: str, graph_id: int | None) -> str | None:
    """Return the file in which a data dump lists the kernels of a graph, if the rank's folder has one."""
    path = os.path.join(rank_folder(near) or near, "execution_order", f"ms_execution_order_graph_{graph_id}.csv")
    return path if os.path.isfile(path) else None


def names_in_data_dump_order(file: str) -> list[str]:
    """A full name may hold commas, and is not quoted."""
    return [name.strip() for name in read_text(file).splitlines()[1:]]


def _dry_run_columns(graph_file: str, table: str, *columns: str) -> tuple[str, list[list[str]]] | None:
    """Return a table that a dry run wrote beside a graph, and some of its columns. Only the first must be there."""
    file = os.path.join(os.path.dirname(graph_file), _DRY_RUN_FOLDER, table)
    if not os.path.isfile(file):
        return None
    wanted = [plain_title(column) for column in columns]
    found = read_table(file, lambda titles: wanted[0] in titles)
    if found is None:
        raise IrqueryError(f"has no column {columns[0]}", file)
    titles, rows = [plain_title(title) for title in found.header], found.rows.values()
    records = (dict(zip(titles, row, strict=False)) for row in rows)
    return file, [[record.get(title, "") for title in wanted] for record in records if wanted[0] in record]


def listed_group_members(graph_file: str) -> dict[str, tuple[int, ...]]:
    """Return the ranks of each group, as far as a dry run lists them."""
    _, rows = _dry_run_columns(graph_file, "comm_execute_order.csv", "group", "comm_rank") or ("", [])
    words = {group: ranks.split() for group, ranks in rows}
    return {group: tuple(map(int, ranks)) for group, ranks in words.items() if ranks and all(map(str.isdecimal, ranks))}


def kernels_around(graph_file: str, name: str) -> str | None:
    """Say between which kernels a dry run launched a stream kernel."""
    _, rows = _dry_run_columns(graph_file, "execute_order.csv", "node_name") or ("", [])
    pattern = name_pattern(name)
    names = [each for (each,) in rows if pattern.search(each) or strip_op_number(last_segment(each)) not in STREAM_OPS]
    place = next((place for place, each in enumerate(names) if pattern.search(each)), None)
    if place is None:
        return None
    sides = [f"after {each}" for each in names[:place][-1:]] + [f"before {each}" for each in names[place + 1 :][:1]]
    return " and ".join(sides)


def _listings(module: Module, order_files: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """A dry run's list gives no names if it describes another graph."""
    if module.entry and (table := _dry_run_columns(module.file, "execute_order.csv", "node_name", "node_info")):
        start, nodes = f"@{module.entry.name}:", {node.full_name: node for node in module.nodes}
        rows = {name: info for name, info in table[1] if not info or info.startswith(start)}
        kernels = [name for name in rows if strip_op_number(last_segment(name)) not in STREAM_OPS]
        does_fit = all(_describes(rows[name].removeprefix(start), nodes.get(name)) for name in kernels if rows[name])
        yield table[0], kernels if does_fit else []
    for file in order_files:
        yield file, names_in_data_dump_order(file)


def _describes(info: str, node: Node | None) -> bool:
    """Whether a text such as `h{[0]: ValueNode<Primitive> Neg, [1]: x}` has the names of a node and its inputs."""
    if node is None:
        return False
    inputs = [f"[{index}]: {each.name}," for index, each in enumerate(node.inputs, 1) if isinstance(each, Node)]
    listed = info.replace("}", ",")
    return info.startswith(f"{node.name}{{") and all(each in listed for each in inputs)


def in_listed_order(module: Module, names: Iterable[str]) -> list[Node]:
    """Return the nodes that are listed. A dry run lists them again for each step."""
    nodes = {node.full_name: node for node in module.nodes}
    return [nodes[name] for name in dict.fromkeys(names) if name in nodes]


def worked_out_order(module: Module) -> list[Node]:
    return [node for node in schedule(module.entry) if node.op not in INLINED_BRANCH_OPS] if module.entry else []


def launch_order(module: Module, order_files: Iterable[str], notify: Notify) -> LaunchOrder:
    """`order_files` are those of a data dump. A list that does not fit the graph is of another run, or is cut."""
    known, files = module.remembered(_known_orders), tuple(order_files)
    if files not in known:
        remarks: list[Remark] = []
        known[files] = _find_order(module, files, remarks.append), remarks
    order, remarks = known[files]
    for remark in remarks:
        notify(remark)
    return order


def _known_orders(module: Module) -> dict[tuple[str, ...], tuple[LaunchOrder, list[Remark]]]:
    return {}


def _find_order(module: Module, order_files: Iterable[str], notify: Notify) -> LaunchOrder:
    if kind := saved_header(module).get("order"):
        places = {node: place for node in module.nodes if isinstance(place := saved_row(node).get("launch"), int)}
        kernels = sorted(places, key=places.__getitem__)
        return LaunchOrder(kernels, module.file if kind == _LISTED else None, is_unsure=kind == _UNSURE)
    kernels = worked_out_order(module)
    try:
        for file, names in _listings(module, order_files):
            listed = [node for node in in_listed_order(module, names) if is_kernel(node.op)]
            listed = _with_other_branches(module, listed, kernels)
            if set(listed).issuperset(kernels) and _is_possible(listed):
                return LaunchOrder(listed, file)
            notify(Note("warning", f"{file} does not list this graph's kernels, so their order is worked out"))
    except IrqueryError as error:
        notify(Note("warning", f"{error}; the order of the kernels is worked out"))
    return LaunchOrder(kernels, is_unsure=_has_other_executor(module))


def _with_other_branches(module: Module, listed: list[Node], worked_out: list[Node]) -> list[Node]:
    """A list has only the branch that was taken. Put each other one behind it, in the order that was worked out."""
    for each in reversed(inlined_ifs(module.entry)) if module.entry else ():
        inside, known = set().union(*each.nodes), set(listed)
        others = set().union(*(nodes for nodes in each.nodes if nodes.isdisjoint(known)))
        before = inside.union(post_order([each.switch], _input_nodes))
        end = max((place + 1 for place, node in enumerate(listed) if node in before), default=0)
        listed = [*listed[:end], *(node for node in worked_out if node in others), *listed[end:]]
    return [node for node in listed if node.op not in INLINED_BRANCH_OPS]


def _input_nodes(node: Node) -> list[Node]:
    return [each for each in node.inputs if isinstance(each, Node)]


def is_launched(module: Module) -> bool:
    """Whether a module is the last form of a back-end graph, under MindSpore's name for that or saved."""
    return parse_name(os.path.basename(module.file)).stage in LAUNCHED_STAGES or "order" in saved_header(module)


def _is_possible(kernels: list[Node]) -> bool:
    """Whether no kernel comes before one that it reads."""
    later = set(kernels)
    for node in kernels:
        later.remove(node)
        if any(isinstance(each, Node) and each in later for each in node.inputs):
            return False
    return True


def _has_other_executor(module: Module) -> bool:
    """Whether the dump shows the executor that MindSpore uses on few cores, which launches in another order."""
    graph_id = parse_name(os.path.basename(module.file)).number
    file = os.path.join(os.path.dirname(module.file), "actor_set", f"final_actor_set_kernel_graph_{graph_id}.ir")
    return os.path.isfile(file) and "SuperKernelActor" not in read_text(file)
