"""The tree of layers that the page's overview draws."""

import pytest

from irquery.queries.cost.layer_tree import layer_tree
from irquery.queries.cost.rows import Cost
from irquery.queries.cost.step_memory import Held


def outline(branch):
    return [(each.name, each.blocks, each.cost.flops) for each in branch.branches]


def test_a_branch_sums_the_layers_inside_it_and_the_most_costly_comes_first():
    costs = [Cost("head", flops=5), Cost("body", flops=1), Cost("body.fc", flops=7, comm_bytes=3), Cost(None, flops=2)]
    root = layer_tree(costs, [Held("body.fc", 10), Held("body", 1), Held(None, 100)])
    assert (root.cost.flops, root.cost.comm_bytes, root.bytes_at_peak) == (15, 3, 111)
    assert outline(root) == [("body", 1, 8), ("head", 1, 5), ("(none)", 1, 2)]
    assert [each.bytes_at_peak for each in root.branches] == [11, 0, 100]
    assert outline(root.branches[0]) == [("fc", 1, 7)]


def test_equal_blocks_share_a_branch_though_their_memory_differs():
    costs = [Cost(f"layers.{number}.fc", flops=9 if number == 3 else 2) for number in range(6)]
    [layers] = layer_tree(costs, [Held("layers.0.norm", 4), Held("layers.5.fc", 1)]).branches
    assert outline(layers) == [("0-2,4,5", 5, 10), ("3", 1, 9)]
    assert layers.branches[0].bytes_at_peak == 5


@pytest.mark.parametrize(
    ("other", "names"),
    [
        (Cost("block2.fc", flops=2), ["block1,2"]),
        (Cost("block2.fc", flops=2, comm_bytes=1), ["block2", "block1"]),
        (Cost("block2.conv", flops=2), ["block1", "block2"]),
        (Cost("head2.fc", flops=2), ["block1", "head2"]),
        (Cost("block02.fc", flops=2), ["block02", "block1"]),
        (Cost("block2.fc", flops=2, unknown_flops=1), ["block1", "block2"]),
    ],
)
def test_blocks_are_equal_only_in_name_parts_flops_and_traffic(other, names):
    assert [each.name for each in layer_tree([Cost("block1.fc", flops=2), other], []).branches] == names


def test_a_few_bytes_of_traffic_do_not_set_a_block_apart():
    costs = [Cost(str(number), flops=1, comm_bytes=size) for number, size in enumerate((12_800, 11_800, 11_808))]
    branches = layer_tree(costs, []).branches
    assert [(each.name, each.cost.comm_bytes) for each in branches] == [("1,2", 23_608), ("0", 12_800)]


def test_a_long_list_of_blocks_is_not_cut_since_the_page_searches_for_it():
    [branch] = layer_tree([Cost(str(number), flops=1) for number in range(0, 40, 2)], []).branches
    assert branch.name.split(",") == [str(number) for number in range(0, 40, 2)]


def test_a_layer_without_any_figure_has_no_branch():
    root = layer_tree([Cost("act", nodes=3, bytes=8), Cost("experts", unknown_flops=1)], [])
    assert outline(root) == [("experts", 1, 0)]
