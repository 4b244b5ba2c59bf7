"""A mistake in a query, such as a typo, gives a warning, a hint or an error."""

import pytest

import irquery
from irquery.testing import assert_absent, assert_count

from support import FIXTURES, LENET, VALIDATE, error_of, run

OLD = "1.6.1/lenet_train"


@pytest.mark.parametrize(
    ("question", "warning"),
    [
        ({"op": "Conv2d"}, "did you mean Conv2D\\?"),
        ({"match": "Relu(_)"}, "did you mean ReLU\\?"),
        ({"attr": "outchannel"}, "did you mean out_channel\\?"),
        ({"at": "lenet_trian.py:25"}, "no node comes from lenet_trian.py"),
        ({"text": "Conv2D.*Float32"}, "the text is literal"),
    ],
)
def test_a_zero_caused_by_a_typo_gives_a_warning(question, warning):
    with pytest.warns(irquery.IrqueryWarning, match=warning):
        assert irquery.load(LENET).count(**question) == 0
    with pytest.raises(AssertionError, match="could not tell"):
        assert_absent(LENET, **question)


@pytest.mark.parametrize("question", ["--op ReLU6", "--op AllReduce", "--at lenet_train.py:3", "-G 'AllReduce.*'"])
def test_a_true_absence_is_quiet(question):
    assert run(f"count -q --expect 0 {question} {LENET}") == (0, "0\n", "")


@pytest.mark.parametrize("options", ["", "-q --min 1"])
def test_the_command_warns_once(options):
    assert run(f"count {options} --op Conv2d {LENET}").err.count("did you mean Conv2D?") == 1


@pytest.mark.parametrize("dump", ["2.10.0/shape_error", "1.6.1/seed_slice_error"])
def test_a_failed_compile_proves_no_absence(dump):
    assert "cannot prove" in error_of(f"count --op AllReduce --expect 0 {dump}")
    with pytest.raises(AssertionError, match="it failed"):
        assert_absent(dump, op="AllReduce")
    assert_absent(irquery.load(dump, stage="analyze_fail"), op="AllReduce")


@pytest.mark.parametrize(
    ("question", "hint"),
    [
        ("--attr out_channel=7", "its out_channel is 6"),
        ("--op Conv2D --dtype fp16", "nearest miss: %1 = Conv2D"),
        ("--match 'Conv2D(_)'", "nearest miss: %1 = Conv2D"),
        ("--scope fc3-Dense", "the scopes are Default"),
    ],
)
def test_a_zero_has_a_hint(question, hint):
    assert hint in run(f"count {question} {LENET}").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"count --expect 0 {VALIDATE} {VALIDATE}", "is a dump file; give a TEXT"),
        (f"locate {LENET} net.py:3", "the TARGET comes first"),
        (f"find Conv2D {LENET}", "write --op Conv2D"),
        ("cuont", "Did you mean 'count'?"),
    ],
)
def test_words_in_the_wrong_place(command, message):
    assert message in error_of(command)


def test_a_folder_as_the_text_is_warned_of():
    assert "is taken as the TEXT" in run(f"count -q {OLD} {LENET}").err


def test_a_sum_over_stages_says_so():
    assert "several stages of one graph" in run("count --op Cast", *FIXTURES.glob("2.10.0/amp/*.ir")).err
    assert "several stages" not in run("count --op AllReduce '2.10.0/parallel/**/*validate*'").err


def test_arguments_in_the_wrong_place():
    with pytest.raises(TypeError, match=r"irquery\.load\(path, stage=\.\.\.\)"):
        irquery.load(LENET).count(op="Conv2D", stage="validate")
    with pytest.raises(TypeError, match="the dump comes first"):
        assert_count(2, LENET, op="Conv2D")


def test_an_unknown_kernel_lists_those_of_its_operator():
    result = run(f"locate Conv2D-op9 {LENET}")
    assert (result.status, "end in Conv2D-op0, Conv2D-op1" in result.err) == (1, True)
    assert len(run(f"locate --json 'Conv2D-op*' {LENET}").records) == 2


@pytest.mark.parametrize(("command", "has_execute"), [("find --op Conv2D {}", True), ("diff {0} {0}_b", False)])
def test_library_lines_point_to_the_stage_that_has_the_users(command, has_execute):
    notes = run(command.format(OLD)).err
    assert "only a library's line" in notes
    assert ("--stage execute has yours" in notes) == has_execute
    assert "only a library's line" not in run(command.format(LENET)).err


@pytest.mark.parametrize(
    ("question", "warning"),
    [("--op 'MatMul|Conv2D'", "one operator's name"), ("--scope fc3", "did you mean fc3-Dense")],
)
def test_a_name_in_the_wrong_form(question, warning):
    assert warning in run(f"count -q --expect 0 {question} 2.0.0/lenet_train").err


def test_an_upper_bound_on_cut_stacks_does_not_pass():
    with pytest.raises(AssertionError, match="only its innermost frame"):
        assert_count(OLD, at_most=2, at="lenet.py:25-32")


def test_not_backward_is_forward():
    assert [irquery.load(LENET).count(op="MatMul", **{name: False}) for name in ("backward", "forward")] == [3, 6]


def test_an_export_of_nothing_exits_1():
    result = run("export --op matmul -", stdin=(FIXTURES / VALIDATE).read_bytes())
    assert (result.status, result.out, "did you mean MatMul" in result.err) == (1, "", True)
