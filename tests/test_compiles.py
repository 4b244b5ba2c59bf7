"""`stages --compiles`, and `diff` between the compiles or ranks of one dump.

cases/recompile is from this program, where `a` is a Float32 tensor of shape (2, 3) and `h` its Float16 copy:

    scale_2(x=a, k=2.0, ts=(a, a)); scale_2(h, 2.0, (a, a)); scale_2(h, 3.0, (a, a)); scale_2(h, 3.0, (a, a, a))
    Net()(a); Net()(a)

cases/recompile_gpt calls `step` with a batch of 4 and the scale 1.0, then with 3 and 1.0, then with 4 and 0.5.
"""

import json
import shutil

import pytest

import irquery

from support import chain, error_of, ir, run, write


def test_another_batch_size_and_another_constant():
    first, second, third = irquery.load("cases/recompile_gpt").compiles()
    assert [each.function for each in (first, second, third)] == ["step"] * 3
    assert (list(first.arguments), first.differs, first.previous) == (["ids", "y"], (), None)
    assert second.differs[0] == "ids: Int32(4, 16) -> Int32(3, 16)"
    assert not any("constant" in text for text in second.differs)
    assert "the arguments are those of compile 0" in third.differs
    assert any(text.endswith("1.0 -> 0.5") for text in third.differs)


def test_a_dtype_a_scalar_a_tuple_and_a_second_instance():
    compiles = irquery.load("cases/recompile").compiles()
    assert [each.function for each in compiles] == ["scale_2"] * 4 + ["Net.construct"] * 2
    assert [each.differs[:1] for each in compiles] == [
        (),
        ("x: Float32(2, 3) -> Float16(2, 3)",),
        ("constant k: 2.0 -> 3.0",),
        ("constant ts: length 2 -> 3",),
        (),
        ("nothing differs",),
    ]


def test_a_chosen_compile_is_still_compared_with_the_one_before():
    record = json.loads(run("stages --compiles --json --compile 2 cases/recompile").out)
    assert (record["compile"], record["previous"], record["nodes"]) == (2, 1, 4)
    assert record["arguments"] == [{"name": "x", "type": "Float16(2, 3)", "dtype": "Float16", "shape": [2, 3]}]


def test_stages_heads_each_compile():
    assert "compile 1  scale_2(x: Float16(2, 3))\n" in run("stages cases/recompile").out


def test_functions_have_the_users_names():
    names = [each.function for each in irquery.load("2.10.0/control_flow").compiles()]
    assert names == ["Loops.construct", "apply", "mindspore.nn.layer.container.SequentialCell.construct", "gradients"]


@pytest.mark.parametrize("release", ["0.3.1", "1.0.0", "1.6.1", "1.10.0", "2.0.0"])
def test_old_releases_do_not_name_the_cell(release):
    assert [each.function for each in irquery.load(f"{release}/lenet_train").compiles()] == ["construct"]


def test_the_pieces_between_graph_breaks_are_not_compared(tmp_path):
    names = ["0I.<compile[0]>f_1", "3I.<compile[1]>33B.f_38"]
    files = {f"graph_before_compile_000{n}.ir": ir("Return(%para1_x)", name=name) for n, name in enumerate(names)}
    compiles = irquery.load(write(tmp_path, files)).compiles()
    assert [(each.function, each.differs) for each in compiles] == [("f", ()), ("f [after the break at 33]", ())]


def test_bytecode_capture_numbers_its_names(tmp_path):
    files = {}
    for number, argument in enumerate(["bc_7_204_input_0", "bc_7_244_input_0"]):
        name = f"{number}R.<compile[{number}]>bc_{number + 5}"
        files[f"graph_before_compile_000{number}.ir"] = ir(
            f"Return(%para1_{argument})", parameters=[argument], name=name
        )
    second = irquery.load(write(tmp_path, files)).compiles()[1]
    assert (second.function, list(second.arguments), second.differs) == ("bc", ["input_0"], ("nothing differs",))


def test_a_failed_compile():
    assert "failed" in run("stages --compiles 2.10.0/shape_error").out


def test_a_truncated_file_is_not_compared(tmp_path):
    dump = shutil.copytree("cases/recompile_gpt", tmp_path / "dump")
    last = max(dump.iterdir())
    last.write_bytes(last.read_bytes()[:20000])
    result = run("stages --compiles", dump)
    assert result.status == 2
    assert "not compared" in result.out


def test_diff_puts_the_arguments_first():
    result = run("diff --json cases/recompile_gpt --from compile=0 --to compile=1")
    assert [json.loads(line)["after"]["name"] for line in result.out.splitlines()[:2]] == ["ids", "y"]
    assert run("diff cases/recompile --from compile=4,validate --to compile=last").out == "equal\n"


def test_ranks(tmp_path):
    write(tmp_path, {"rank_0/31_validate_0001.ir": chain("ReLU"), "rank_1/31_validate_0001.ir": chain("Tanh")})
    assert "ReLU -> Tanh" in run("diff --from rank=0 --to rank=1", tmp_path).out
    assert [each.differs for each in irquery.load(tmp_path).compiles()] == [(), ()]


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ("--from compile=0", "in both"),
        ("--from compile=x --to compile=1", "cannot read"),
        ("--from compile=0 --to compile=9", "no compile 9"),
    ],
)
def test_bad_sides(sides, message):
    assert message in error_of(f"diff cases/recompile {sides}")
