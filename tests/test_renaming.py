"""A stage that only renames the nodes of the one before it reuses its answer, and no other stage does."""

import re
import shutil

import pytest

import irquery
from irquery.engine import executor
from irquery.files.modules import ModuleReader
from irquery.origins.pairing import Pairing
from irquery.parser.renaming import is_renamed
from irquery.queries.diff import stage_history

from support import FIXTURES, run, write

pytestmark = pytest.mark.filterwarnings("ignore::irquery.IrqueryWarning")

AMP = FIXTURES / "2.10.0/amp"
VALIDATE = (AMP / "21_validate_0076.ir").read_text()
FULL_NAME = r"Fullname with scope: \((.*)/.*"


def replaced(old, new, count=1):
    text = re.sub(old, new, VALIDATE, count=count)
    assert text != VALIDATE
    return text


RENAMED = {
    "only scopes": replaced(FULL_NAME, r"Scope: (\1)", 0),
    "other numbers": replaced(r"-op0\)", "-op77)", 0),
    "a name with no scope": replaced(FULL_NAME, "Fullname with scope: (12)"),
    "another cell": replaced(r"\(Default/", "(Default/outer-Cell/", 0),
    "a flag of the module": replaced("# Attrs:", "# Attrs:\nflag: 1"),
    "a flag of the graph": replaced("subgraph attr:", "subgraph attr:\nflag: 1\nmore: 0"),
    "no jit config": replaced(r"jit config \{[^}]*\}\n\n", ""),
}
CHANGED = {
    "no gradient": replaced(r"\(Gradients/", "(", 0),
    "a sum of gradients": replaced(r"\(Default/", "(Gradients/Default/"),
    "the gradient of an operator": replaced(FULL_NAME, r"Scope: (\1/Grad_Mul)"),
    "an expanded operator": replaced(FULL_NAME, "Scope: (Expand/_SumExt)"),
    "a fused kernel": replaced(FULL_NAME, r"Fullname with scope: (\1/GraphKernel_Add_fusion-op0)"),
    "a fused graph": replaced("subgraph attr:", "subgraph attr:\ngraph_kernel: 1"),
    "the spelling of 1.x": replaced(FULL_NAME, r"scope: (\1)"),
    "a broken name": replaced(FULL_NAME, r"Fullname with scope: (\1/a\nb-op0)"),
    "a cut name": replaced(FULL_NAME, r"Fullname with scope: (\1"),
    "no name": replaced(r"      # Fullname.*\n", ""),
    "another operator": replaced(r"_ReLU\(", "_Tanh("),
    "another line": replaced(r"amp\.py:(\d+)", r"amp.py:1\1"),
    "another total": replaced("number of cnodes: ", "number of cnodes: 1"),
    "another process": replaced(" : 0x5", " : 0x6"),
    "a node in the header": replaced("# Attrs:", "# Attrs:\n  %0(a) = Cast(%para1_x)"),
    "a lost node": replaced(r"  %3\(", "  #3("),
    "a cut file": VALIDATE[:-300],
    "more text": VALIDATE + "\nsubgraph @more() {\n",
}
every_stage = pytest.mark.parametrize("name", [*RENAMED, *CHANGED])


def dump_with(name, folder):
    shutil.copy(AMP / "01_type_inference_0001.ir", folder)
    return write(folder, {"21_validate_0076.ir": VALIDATE, "22_later_0077.ir": (RENAMED | CHANGED)[name]})


@every_stage
def test_only_names_and_flags_may_differ(name, tmp_path):
    folder = dump_with(name, tmp_path)
    first, second = (ModuleReader().read(str(file)) for file in sorted(folder.glob("2*")))
    assert is_renamed(first, second) == is_renamed(second, first) == (name in RENAMED)


@every_stage
@pytest.mark.parametrize(
    "question",
    [
        "count --nodes --by stage --by line --by layer",
        "count --at amp.py --backward --by stage",
        "count --at amp.py --by stage --by scope",
        "count --at amp.py --scope *-op0 --by stage",
        "cost --by stage --by line",
    ],
)
def test_a_count_equals_that_of_the_plain_route(name, question, tmp_path, monkeypatch):
    command = f"{question} --stage validate --stage later", dump_with(name, tmp_path)
    quick = run(*command)
    assert "validate" in quick.out
    monkeypatch.setattr(executor, "is_renamed", lambda module, other: False)
    assert run(*command) == quick


@every_stage
def test_a_page_equals_that_of_the_plain_route(name, tmp_path_factory, monkeypatch):
    dump, page = dump_with(name, tmp_path_factory.mktemp("dump")), tmp_path_factory.mktemp("page") / "page.html"
    quick = run("view -o", page, dump), page.read_bytes()
    monkeypatch.setattr(stage_history, "is_renamed", lambda module, other: False)
    assert (run("view -o", page, dump), page.read_bytes()) == quick


def test_the_parameters_of_later_graphs_move_with_a_new_flag(tmp_path, monkeypatch):
    early = (AMP / "01_type_inference_0001.ir").read_text()
    flagged = early.replace("subgraph attr:", "subgraph attr:\nflag: 1")
    dump = irquery.load(write(tmp_path / "dump", {"03_auto_monad_0003.ir": early, "04_inline_0004.ir": flagged}))
    with monkeypatch.context() as patch:
        patch.delattr(stage_history, "list_changes")
        dump.view(tmp_path / "quick.html")
    monkeypatch.setattr(stage_history, "is_renamed", lambda module, other: False)
    dump.view(tmp_path / "plain.html")
    assert (tmp_path / "quick.html").read_bytes() == (tmp_path / "plain.html").read_bytes()


def test_a_renamed_stage_is_not_paired_again(tmp_path, monkeypatch):
    paired, original = [], Pairing.__init__
    monkeypatch.setattr(Pairing, "__init__", lambda *arguments: paired.append(1) or original(*arguments))
    irquery.load(dump_with("only scopes", tmp_path)).trace(at="amp.py")
    assert len(paired) == 1


def test_the_call_tree_of_each_rank_is_read_once_for_all_its_stages(tmp_path, monkeypatch):
    for rank in range(3):
        shutil.copytree(AMP, tmp_path / f"rank_{rank}")
    paths, read = [], ModuleReader.read
    monkeypatch.setattr(ModuleReader, "read", lambda self, path: paths.append(path) or read(self, path))
    irquery.load(tmp_path, stage=["opt_a", "validate", "task_emit"]).count(at="amp.py")
    assert sum("type_inference" in path for path in paths) == 3
