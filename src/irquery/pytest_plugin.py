"""The pytest plugin: the `ir_dump` fixture and the `--irquery-update` flag. It imports nothing else of irquery."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

is_updating = False
"""Whether `assert_matches_saved` rewrites its files."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("irquery").addoption(
        "--irquery-update", action="store_true", help="Rewrite the saved graphs of assert_matches_saved."
    )


def pytest_configure(config: pytest.Config) -> None:
    patch = pytest.MonkeyPatch()
    patch.setattr(sys.modules[__name__], "is_updating", config.getoption("--irquery-update"))
    config.add_cleanup(patch.undo)


@pytest.fixture
def ir_dump(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> Iterator[Path]:
    """A fresh folder into which MindSpore saves the graphs that this test compiles."""
    folder = tmp_path / "ir_dump"
    folder.mkdir()
    if mindspore := sys.modules.get("mindspore"):
        # MindSpore reads the environment variables only once, so they could not be undone after the test.
        before = {key: mindspore.get_context(key) for key in ("save_graphs", "save_graphs_path")}
        mindspore.set_context(save_graphs=2, save_graphs_path=str(folder))
        yield folder
        mindspore.set_context(**before)
        return
    monkeypatch.setenv("MS_DEV_SAVE_GRAPHS", "2")  # For a test that runs MindSpore in another process.
    monkeypatch.setenv("MS_DEV_SAVE_GRAPHS_PATH", str(folder))
    yield folder
    if "mindspore" in sys.modules:
        text = "import mindspore at the top of the test file: imported inside a test, it keeps saving graphs"
        request.node.warn(UserWarning(text))
