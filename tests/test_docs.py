"""The documented examples run, and print what the pages say."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import irquery
import irquery.testing

from support import ROOT

PAGES = {page: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def examples(language):
    blocks = [(page, re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)) for page, text in PAGES.items()]
    return [pytest.param(block, id=f"{page.stem}-{n}") for page, found in blocks for n, block in enumerate(found)]


@pytest.fixture
def among_dumps(packed, tmp_path, monkeypatch):
    """A folder that looks like tests/fixtures, in which an example may write.

    It also has each `python` block that starts with a file's name, such as `# test_net.py`, for a command to run.
    """
    for folder in packed.iterdir():
        (tmp_path / folder.name).symlink_to(folder)
    for source, name in re.findall(r"(?ms)^```python\n(# (\w+\.py)\n.*?)^```", "".join(PAGES.values())):
        (tmp_path / name).write_text(source, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")


@pytest.mark.parametrize("block", examples("console"))
def test_commands(block, among_dumps):
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
        if not re.search("(?m)^warning: ", shown):  # An example that is right also passes with --strict.
            command = re.sub(r"\birquery (\w+)", r"irquery \1 --strict", command)
        done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
        assert doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS), f"{command}\n{done.stdout}"


@pytest.mark.parametrize("block", examples("pycon"))
def test_python_sessions(block, among_dumps):
    test = doctest.DocTestParser().get_doctest(block, {"irquery": irquery}, "docs", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.filterwarnings("error::irquery.IrqueryWarning")
@pytest.mark.parametrize("block", examples("python"))
def test_python_blocks(block, among_dumps):
    exec(block, {})  # Its own assertions are the test.


def test_the_command_reference_is_current():
    printed = subprocess.check_output([sys.executable, ROOT / "tools/make_reference.py"], text=True)
    assert printed == PAGES[ROOT / "docs/commands.md"], "run `make reference`"


def test_links_lead_somewhere():
    links = [page.parent / link for page, text in PAGES.items() for link in re.findall(r"\]\(([\w./-]+)[#)]", text)]
    assert [link for link in links if not link.exists()] == []
    assert set(ROOT.glob("docs/*.md")) <= set(links)


def test_links_to_sections_lead_to_a_heading():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", text):
            headings = re.findall(r"(?m)^#+ (.*)", PAGES[page.parent / file if file else page])
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], page


def test_every_public_name_is_documented():
    text = "".join(PAGES.values())
    names = [*irquery.__all__, *irquery.testing.__all__, *(name for name in dir(irquery.Dump) if name[0] != "_")]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []
