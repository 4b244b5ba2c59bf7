"""The pytest plugin: the `ir_dump` fixture and marker, and `--irquery-update`. It imports nothing else of irquery."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

_DEFAULT_LEVEL = 2

is_updating = False
"""Whether `assert_matches_saved` rewrites its files."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("irquery").addoption(
        "--irquery-update", action="store_true", help="Rewrite the saved graphs of assert_matches_saved."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ir_dump(level): how much the ir_dump fixture saves: 1, 2 (the default) or 3")
    patch = pytest.MonkeyPatch()
    patch.setattr(sys.modules[__name__], "is_updating", config.getoption("--irquery-update"))
    config.add_cleanup(patch.undo)


def _level(request: pytest.FixtureRequest) -> int:
    """Return the dump level that the nearest `ir_dump` marker asks for."""
    marker = request.node.get_closest_marker("ir_dump")
    if marker is None:
        return _DEFAULT_LEVEL
    values = [*marker.args, *marker.kwargs.values()]
    if values not in ([1], [2], [3]) or marker.kwargs.keys() - {"level"}:
        pytest.fail("write @pytest.mark.ir_dump(level=N), where N is 1, 2 or 3", pytrace=False)
    return int(values[0])


@pytest.fixture
def ir_dump(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> Iterator[Path]:
    """A fresh folder into which MindSpore saves the graphs that this test compiles."""
    level = _level(request)
    folder = tmp_path / "ir_dump"
    folder.mkdir()
    if mindspore := sys.modules.get("mindspore"):
        # MindSpore reads the environment variables only once, so they could not be undone after the test.
        before = {key: mindspore.get_context(key) for key in ("save_graphs", "save_graphs_path")}
        mindspore.set_context(save_graphs=level, save_graphs_path=str(folder))
        yield folder
        mindspore.set_context(**before)
        return
    monkeypatch.setenv("MS_DEV_SAVE_GRAPHS", str(level))  # For a test that runs MindSpore in another process.
    monkeypatch.setenv("MS_DEV_SAVE_GRAPHS_PATH", str(folder))
    yield folder
    if "mindspore" in sys.modules:
        text = "import mindspore at the top of the test file: imported inside a test, it keeps saving graphs"
        request.node.warn(UserWarning(text))
