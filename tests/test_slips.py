"""A slip in a check must not pass in silence, and a true zero must."""

import shutil
import warnings

import pytest

import irquery
from irquery.selectors import typos, vocabulary
from irquery.spelling import misspelt
from irquery.testing import assert_absent, assert_count, assert_every, assert_order, assert_stage

from support import LENET, PIPELINE, chain, count, error_of, failure, ir, run, write

ZERO = "cases/sharded/zero"
LAZY = "cases/sharded/lazy"


def warnings_of(function, *arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments, **keywords)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize(
    ("dump", "selectors", "advice"),
    [
        (ZERO, {"op": "AllGahter"}, "did you mean AllGather?"),
        (LENET, {"op": "AllGahter"}, "did you mean AllGather?"),
        (LENET, {"op": "Convolution2D"}, "did you mean Conv"),
        (ZERO, {"op": "Relu"}, "did you mean ReLU?"),
        (ZERO, {"op": "All.*"}, "did you mean All*?"),
        (ZERO, {"op": "^Cast$"}, "did you mean Cast?"),
        (ZERO, {"attr": "recompte"}, "did you mean recompute?"),
        (LENET, {"attr": "recompte"}, "did you mean recompute?"),
        (LENET, {"attr": "Out_Channel"}, "did you mean out_channel?"),
        (ZERO, {"attr": "comm_node"}, "related_comm_node_id"),
        (ZERO, {"attr": "op=SUM"}, "did you mean op=sum?"),
        (ZERO, {"attr": {"op": "smu"}}, "did you mean op=sum?"),
        (ZERO, {"attr": "op=mxa"}, "op=max?"),
        (ZERO, {"attr": "sum"}, "did you mean op=sum?"),
        (ZERO, {"op": "AllReduce", "attr": "forward_op"}, "instance_name=*forward_op*"),
        (ZERO, {"attr": "instance_name=forward_op"}, "instance_name=*forward_op*"),
        (ZERO, {"attr": "instance_name=forward_op.*"}, "instance_name=forward_op*"),
        (ZERO, {"op": "MatMul", "attr": "transpose_b=true"}, "match MatMul(_, _, _, true, ...)"),
        (LENET, {"attr": "transpose_b"}, "match MatMul(_, _, _, _, ...)"),
        (ZERO, {"match": "MatMul {transpose_b: true}"}, "transpose_b is an operand of MatMul"),
        (ZERO, {"match": "Cast(_, Flaot16)"}, "did you mean Float16?"),
        (ZERO, {"match": "MatMul(_, _, _, ture)"}, "did you mean True?"),
        (ZERO, {"match": "MatMul(_, AllGahter, ...)"}, "did you mean AllGather?"),
        (ZERO, {"match": "MatMul(_, allgather, ...)"}, "did you mean AllGather?"),
        (ZERO, {"match": "AllGather(a.w2)"}, "did you mean the parameter %para_a.w2?"),
        (ZERO, {"match": "AllGather(%para_a.w22)"}, "did you mean %para_a.w2"),
        (ZERO, {"match": "MatMul(_, AllGather)"}, "no MatMul here has 2 inputs; 8 match with `, ...`"),
        (ZERO, {"match": "ReLU(MatMul(_, Tanh))"}, "no MatMul here has 2 inputs"),
        ("2.0.0/lenet_train", {"scope": "fc3-Dnese"}, "did you mean fc3-Dense?"),
        ("2.0.0/lenet_train", {"scope": "Dense"}, "did you mean fc3-Dense?"),
        (LAZY, {"callee": "Two_construct"}, "there is no graph Two_construct here; did you mean 283_"),
        (LAZY, {"match": "call @Two_construct"}, "there is no graph Two_construct here"),
        (LENET, {"text": "= MatMul("}, "these files print it as '= PrimFunc_MatMul('"),
        ("1.6.1/lenet_train", {"text": "= PrimFunc_MatMul("}, "these files print it as '= MatMul('"),
    ],
)
def test_a_zero_that_is_a_slip_warns_and_proves_nothing(dump, selectors, advice):
    (warning,) = warnings_of(irquery.load(dump).count, **selectors)
    assert advice in warning
    assert "could not tell" in failure(assert_absent, dump, **selectors)


@pytest.mark.parametrize(
    ("dump", "selectors"),
    [
        *((LENET, {"op": op}) for op in ("AllGatherV", "AddN", "Conv3D", "All*", "call", "GraphKernel_Add_fusion")),
        (LENET, {"op": "Qqqq"}),
        (LENET, {"op": "FusedLayerX9"}),
        (LENET, {"attr": "recompute"}),
        (LENET, {"attr": "my_own_mark"}),
        (LENET, {"op": "ReLU", "attr": "out_channel"}),
        (LENET, {"attr": "format=NCDHW"}),
        (LENET, {"attr": "out_channel=7"}),
        ("2.0.0/lenet_train", {"scope": "fc4-Dense"}),
        (LENET, {"match": "ReLU(valid)"}),
        (LENET, {"match": "MakeTuple(Tanh, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _)"}),
        (LENET, {"match": "Tanh(_, _)"}),
        (LENET, {"text": "= Tanh("}),
        (ZERO, {"attr": "op=max"}),
        (ZERO, {"attr": "out_strategy"}),
        (ZERO, {"match": "Cast(_, Int8)"}),
        (ZERO, {"match": "MatMul(_, Tanh, ...)"}),
        ("1.6.1/lenet_train", {"op": "MatMul", "attr": "transpose_b=7"}),
        (LAZY, {"match": "call @nosuch(...)"}),
    ],
)
def test_a_true_zero_is_quiet(dump, selectors):
    assert warnings_of(assert_absent, dump, **selectors) == []


def test_the_users_own_operator_is_known_from_another_stage(tmp_path):
    write(tmp_path, {"00_parse_0000.ir": chain("AllGathers"), "01_validate_0001.ir": chain("Neg")})
    assert warnings_of(assert_absent, tmp_path, op="AllGathers") == []
    assert "did you mean AllGather" in failure(assert_absent, tmp_path, op="AllGatherr")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--attr fusion=1 --attr fusoin=7", "did you mean fusion?"),
        ("--op AllGather --op AllGahter", "did you mean AllGather?"),
        ("--match AllGather --match AllGahter", "did you mean AllGather?"),
        ("--match 'AllGather|AllGahter'", "did you mean AllGather?"),
        ("--match 'MatMul(!Csat, ...)'", "did you mean Cast?"),
        ("--not-op Csat", "did you mean Cast?"),
        ("--op AllGather --attr fusion=1 --attr in_strategy", 'a repeated selector means "or"'),
    ],
)
@pytest.mark.parametrize("command", ["count", "count --by op", "find", "trace", "cost", "export"])
def test_an_alternative_that_matches_nothing_warns(command, options, advice):
    result = run(f"{command} {options} {ZERO}")
    assert (result.status, advice in result.err) == (0, True)
    assert "1 warning, and --strict allows none" in error_of(f"{command} --strict {options} {ZERO}")


@pytest.mark.parametrize("options", ["--op MatMul --op MatMulExt", "--attr fusion=1 --attr fusion=7", "--op Conv3D"])
def test_strict_passes_without_a_warning(options):
    assert run(f"count --strict {options} {ZERO}").status == 0


def test_a_claim_about_all_nodes_is_refused_with_a_misspelt_alternative():
    later = {"op": ["Flatten", "MatMul", "MatMlu"], "forward": True}
    assert "did you mean MatMul?" in failure(assert_order, LENET, "Conv2D", later)
    assert "did you mean Tanh?" in failure(assert_every, LENET, op=["ReLU", "Tnah"], has={"dtype": "float32"})


def test_a_count_that_is_not_zero_reads_nothing_more(monkeypatch):
    for module in (typos, vocabulary):
        monkeypatch.setattr(module, "run_on_stages", None)
    monkeypatch.setattr(typos, "known_operators", None)
    assert count(f"--op AllReduce --op AllGather --attr fusion --match '_(_)' {ZERO}") > 0


@pytest.mark.parametrize("name", ["valdate", "Validate", "21_validate", "21_validate_0082.ir"])
def test_a_mistyped_stage_is_refused(name):
    assert f"there is no stage {name} here; did you mean validate?" in failure(assert_stage, ZERO, name, 0)


@pytest.mark.parametrize("name", ["graph_build", "opt_b", "step_parallel_end"])
def test_a_stage_that_is_truly_absent_is_quiet(name):
    assert warnings_of(assert_stage, "2.10.0/amp", name, 0) == []


@pytest.mark.parametrize("stage", ["all", "*"])
def test_a_compile_that_died_proves_no_absence(stage):
    message = failure(assert_absent, "2.10.0/shape_error", op="Cast", stage=stage)
    assert "cannot prove" in message


def test_each_rank_needs_every_rank():
    assert "at least 8 ranks" in failure(assert_count, PIPELINE, 2, op="Send", rank="each")
    assert "only ranks 0,4" in failure(assert_count, f"{PIPELINE}/rank_*", 2, op="Send", rank="each")
    assert "cannot test each rank" in error_of(f"count --op Send --rank each --expect 2 {PIPELINE}")


def test_several_ranks_mean_or():
    assert warnings_of(assert_count, PIPELINE, 4, op="Send", rank=[0, 4]) == []
    assert warnings_of(assert_count, PIPELINE, 2, op="Send", rank=[0, 4, "each"]) == []
    assert "there is no rank 3" in failure(assert_count, PIPELINE, 2, op="Send", rank=[0, 3])
    assert run(f"count --op RealDiv --rank 4 --rank 0 --expect 0 {PIPELINE}").status == 1
    with pytest.raises(irquery.IrqueryError, match="empty"):
        irquery.load(PIPELINE, rank=[])


def test_explain_takes_several_ranks(tmp_path):
    for rank in range(3):
        (tmp_path / f"rank_{rank}/om").mkdir(parents=True)
        shutil.copy("failed_calls/dense_shape.ir", tmp_path / f"rank_{rank}/om/analyze_fail.ir")
    assert [each["rank"] for each in run("explain --json --rank 2 --rank 0", tmp_path).records] == [0, 2]


@pytest.fixture
def job(tmp_path):
    """Two ranks with two compiles. Only the second compile of rank 1 has no Neg."""
    files = {}
    for rank, ops in enumerate([("Neg", "Neg"), ("Neg", "Abs")]):
        for number, op in enumerate(ops):
            files[f"rank_{rank}/00_parse_000{2 * number}.ir"] = chain(op)
            files[f"rank_{rank}/01_validate_000{2 * number + 1}.ir"] = chain(op)
    return write(tmp_path, files)


@pytest.mark.parametrize(
    ("options", "failed"),
    [
        ("--rank each --min 1", []),
        ("--rank each --expect 2", ["counted 1 on rank 1"]),
        ("--compile each --expect 2", ["counted 1 in compile 1"]),
        ("--rank each --compile each --by op --expect 1", ["counted 0 on rank 1 in compile 1"]),
        ("--rank each --compile 0 --expect 1", []),
        ("--compile 0 --compile last --expect 3", []),
    ],
)
def test_bounds_hold_on_each_part(job, options, failed):
    result = run(f"count --op Neg {options}", job)
    assert result.status == len(failed)
    assert [line.partition(", ")[2] for line in result.err.splitlines() if line.startswith("failed")] == failed


def test_each_compile_in_python(job):
    assert_count(job, 1, op="Neg", rank=0, compile="each")
    assert "on rank 1 in compile 1 found 0" in failure(assert_count, job, 1, op="Neg", rank="each", compile="each")
    assert {key: part.count(op="Neg") for key, part in irquery.load(job).split("rank").items()} == {(0,): 2, (1,): 1}
    assert run("count --json --op Neg --rank each", job).records == [{"key": 0, "count": 2}, {"key": 1, "count": 1}]


@pytest.mark.parametrize(
    ("options", "dropped"),
    [
        ("--op Conv2D --expect 9 --expect=2", "--expect 9 and --expect 2"),
        ("--op Conv2D -q -j2 --jobs 1", "--jobs 2 and --jobs 1"),
        ("-G -E '= Conv2D[(]'", "-G and -E"),
    ],
)
def test_a_dropped_option_warns(options, dropped):
    result = run(f"count {options} {LENET}")
    assert (result.status, result.out) == (0, "2\n")
    assert f"warning: {dropped} exclude each other; only the last is used" in result.err


@pytest.mark.parametrize(
    "words", ["--op Conv2D --op ReLU", "--nodes --min 1 --min=1", "--scope --min --nodes --min 0", "--min 0 -- --min=1"]
)
def test_an_option_that_loses_nothing_is_quiet(words):
    result = run(f"count {words} {LENET}")
    assert result.status == 0
    assert "exclude each other" not in result.err


SMALL = ir(
    '%0(a) = MyOp(%para1_x, "bilinear", "Weird", "myop", "MAX") {instance name: recompute_first} primitive_attrs: '
    '{mode: "sum_left", my_key: "max", my_group: "hccl_world", blank: ""} {in_strategy: ((2, 1))}\n'
    "# Fullname with scope: (Default/fc3-Dense/MyOp-op0)\n# In file /src/model.py:3, 4~8/y = f(x)/",
    "%1(b) = Tanh(%0) {instance name: fusion} primitive_attrs: "
    '{side: "left", Format: "MIN", my_key_too: "a_b", my_group: "hccl_world_2"}\n# Fullname with scope: (Default/fc3/Tanh-op0)',
    "%2(c) = Cast(%1) primitive_attrs: {dst_type: F16}",
    "%3(d) = Add(%2, %para2_weight)",
    "%4(e) = MatMul(%3, %3)",
    "%5(f) = MakeTuple(%4, @net_1)",
    "Return(%5)",
    parameters=("x", "weight"),
)
EARLIER = ir("%0(a) = Neg(%para1_x)\n# In file /src/helper.py:3, 4~6/y = -x/", "Return(%0)")


@pytest.mark.parametrize(
    ("selectors", "advice"),
    [
        ({"op": "add"}, "did you mean Add?"),
        ({"op": "Add|Tanh"}, "is taken as one operator's name"),
        ({"op": "MyPo"}, "did you mean MyOp?"),
        ({"op": "MyOpxy"}, "did you mean MyOp?"),
        ({"op": "MyOp", "match": "Add"}, None),
        ({"op": "Cast", "not_op": "Cast"}, None),
        ({"scope": "fc.*"}, "did you mean fc*?"),
        ({"scope": "MyOp-op7"}, None),
        ({"scope": "zz.*"}, None),
        ({"scope": "fc3/fc3"}, None),
        ({"attr": "fusion"}, "instance_name=*fusion*"),
        ({"attr": "format"}, "did you mean Format?"),
        ({"attr": "sum_left"}, "did you mean mode=sum_left?"),
        ({"attr": "Format=min"}, "did you mean Format=MIN?"),
        ({"attr": "my_group=hccl_world", "match": "Add"}, None),
        ({"match": "Add(!Tanh(_, _, _), Tanh)"}, None),
        ({"match": "Add(Cast|Tanh {dst_type: F16}, _)"}, None),
        ({"scope": "fc3/fc3/"}, None),
        ({"match": "myop"}, "did you mean MyOp?"),
        ({"match": "Add(myop(_), _)"}, "did you mean MyOp?"),
        ({"match": "Add(max, _)"}, "did you mean MAX?"),
        ({"scope": "fc3-Dense", "op": "Add"}, None),
        ({"at": "modle.py:3"}, "model.py"),
        ({"at": "model.py:9"}, None),
        ({"at": "helper.py:3"}, None),
        ({"attr": "strategy=((4, 4))"}, None),
        ({"attr": "side=LEFT"}, "did you mean side=left?"),
        ({"attr": "side=LEFT", "op": "MyOp"}, None),
        ({"attr": "mode=sum_lfet"}, "did you mean mode=sum_left?"),
        ({"attr": "my_group=world"}, "did you mean my_group=*world*?"),
        ({"attr": "mode=sum"}, None),
        ({"attr": "my_key=MAX"}, "did you mean my_key=max?"),
        ({"attr": "my_key=max", "match": "Add"}, None),
        ({"attr": "blank=mxa"}, None),
        ({"attr": "instance_name=recompute"}, "instance_name=*recompute*"),
        ({"attr": "recompute"}, "instance_name=*recompute*"),
        ({"attr": "first"}, "instance_name=*first*"),
        ({"attr": "my_kye"}, "did you mean my_key?"),
        ({"attr": "My_Key"}, "did you mean my_key?"),
        ({"attr": "group"}, None),
        ({"attr": "my_key", "op": "Add"}, None),
        ({"attr": "transpose_b"}, None),
        ({"match": "Add(float16, _)"}, None),
        ({"match": "Add(bilinear, _)"}, None),
        ({"match": "Add(Weird, _)"}, None),
        ({"match": "Add(MyOp, _)"}, None),
        ({"match": "Add(weird, _)"}, "did you mean Weird?"),
        ({"match": "Add(Wierd, _)"}, "did you mean Weird?"),
        ({"match": "Add(BILINEAR, _)"}, "did you mean bilinear?"),
        ({"match": "Add(%para1, _)"}, None),
        ({"match": "Add(%para_weight, _)"}, None),
        ({"match": "Add(%para_qqq, _)"}, "there is no parameter qqq here"),
        ({"match": "MakeTuple(_, @nte_1)"}, "did you mean net_1?"),
        ({"match": "Tanh(Add|Tanh(_, _, _))"}, None),
        ({"match": "Cast(Add, Float16)"}, None),
        ({"match": "Cast(_, _, _)"}, "no Cast here has 3 inputs"),
        ({"match": "Tanh(_, _)"}, "a last `...` stands for any further inputs"),
    ],
)
def test_each_rule_for_a_typo(tmp_path, selectors, advice):
    dump = write(tmp_path, {"00_parse_0000.ir": EARLIER, "01_validate_0001.ir": SMALL})
    found = warnings_of(irquery.load(dump).count, **selectors)
    assert len(found) == (advice is not None), found
    assert all(advice in warning for warning in found)


@pytest.mark.parametrize(
    ("word", "name", "is_typo"),
    [
        ("opt_b", "opt_a", False),
        ("ADD", "Add", True),
        ("inlane", "inline", True),
        ("inine", "inline", True),
        ("inlinne", "inline", True),
        ("inxxne", "inline", False),
        ("ine", "inline", False),
        ("inline", "ine", False),
        ("layer2", "layer1", False),
    ],
)
def test_what_counts_as_one_typo(word, name, is_typo):
    assert misspelt(word, [name]) == ([name] if is_typo else [])
