"""What must hold for any graph, tried on seeded random ones."""

import random

import pytest

import irquery

from printing import STYLES, Graph, Printer, Value, random_graphs

SEEDS = range(25)


def printed(graphs, style, naming=0):
    return irquery.parse(Printer(graphs, style, naming).text())


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_a_graph_printed_in_any_releases_syntax_parses_back_to_itself(style):
    for seed in SEEDS:
        graphs = random_graphs(seed)
        printer = Printer(graphs, style, seed)
        module = irquery.parse(printer.text())
        assert module.unparsed == []
        by_name = {graph.name: graph for graph in module.graphs}
        found = {graph: by_name[printer.graph_name(graph)] for graph in graphs}
        assert module.entry is found[graphs[0]]
        for graph in graphs:
            found.update(zip(graph.parameters, found[graph].parameters, strict=True))
            found.update(zip(graph.nodes, found[graph].nodes[:-1], strict=True))
            assert found[graph].result.inputs == (found[graph.nodes[-1]],)
        for node in (node for graph in graphs for node in graph.nodes):
            parsed = found[node]
            assert (parsed.callee is found[node.op]) if isinstance(node.op, Graph) else (parsed.op == node.op)
            assert list(parsed.inputs) == [found[each] if isinstance(each, Value) else each for each in node.inputs]
            assert {key: value for key, value in parsed.attrs.items() if key != "unique_id"} == node.attrs
            assert (parsed.dtype, parsed.shape, parsed.scope) == (node.dtype, node.shape, node.scope)
            assert [frame.line for frame in parsed.frames] == ([] if style in ((0, 3), (1, 0)) else node.frames)


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_renumbering_and_renaming_never_make_a_difference(style):
    for seed in SEEDS:
        graphs = random_graphs(seed)
        assert Printer(graphs, style, 1).text() != Printer(graphs, style, 2).text()
        assert irquery.diff(printed(graphs, style, 1), printed(graphs, style, 2)) == []
        assert irquery.isomorphic(printed(graphs, style, 1), printed(graphs, (2, 10), 2))


def change_operator(rng, graph, node):
    node.op = "Other"


def change_edge(rng, graph, node):
    earlier = [*graph.parameters, *graph.nodes[: graph.nodes.index(node)]]
    node.inputs[0] = rng.choice([value for value in earlier if value is not node.inputs[0]])


def change_attribute(rng, graph, node):
    node.attrs[rng.choice([*node.attrs, "new"])] = 1000


def change_constant(rng, graph, node):
    node.inputs[-1] = 1000


@pytest.mark.parametrize("change", [change_operator, change_edge, change_attribute, change_constant])
@pytest.mark.parametrize("style", [(1, 6), (2, 10)], ids=str)
def test_one_change_always_makes_a_difference_and_only_there(style, change):
    sizes = []
    for seed in range(80):
        rng, graphs = random.Random(seed), random_graphs(seed)
        before = printed(graphs, style, 1)
        graph = rng.choice(graphs)
        change(rng, graph, rng.choice([node for node in graph.nodes[1:] if isinstance(node.op, str)]))
        after = printed(graphs, style, 2)
        sizes.append(len(irquery.diff(before, after)))
        assert irquery.isomorphic(before, after) == (change is change_attribute), seed
    assert set(sizes) == {1}


@pytest.mark.parametrize("style", STYLES, ids=str)
def test_an_export_reads_back_equal(style, tmp_path):
    for seed in SEEDS[:8]:
        (tmp_path / "a.txt").write_text(Printer(random_graphs(seed), style).text())
        text = "".join(irquery.load(tmp_path / "a.txt").iter_export("ir"))
        assert irquery.diff(tmp_path / "a.txt", irquery.parse(text)) == []
