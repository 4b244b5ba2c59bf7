"""The pytest plugin: the `ir_dump` fixture and marker, and `--irquery-update`. It imports nothing else of irquery."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from multiprocessing.process import BaseProcess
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


def _variables(level: int, folder: Path) -> dict[str, str]:
    return {"MS_DEV_SAVE_GRAPHS": str(level), "MS_DEV_SAVE_GRAPHS_PATH": str(folder)}


def _set_for_children(monkeypatch: pytest.MonkeyPatch, variables: Mapping[str, str]) -> None:
    """Give environment variables to child processes, but hide them from the native code of this one.

    MindSpore reads the level only once, at its first compile. It would go on saving graphs after the test.
    """

    def hide() -> None:
        for name in variables:
            os.unsetenv(name)  # `os.environ` keeps it, for a test that passes on a copy.

    def with_variables(start: Callable[..., object]) -> Callable[..., object]:
        @wraps(start)
        def wrapper(*arguments: object, **keywords: object) -> object:
            for name in variables.keys() & os.environ.keys():
                os.putenv(name, os.environ[name])
            try:
                return start(*arguments, **keywords)
            finally:
                hide()

        return wrapper

    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    hide()
    for owner, name in ((subprocess.Popen, "__init__"), (os, "system"), (BaseProcess, "start")):
        monkeypatch.setattr(owner, name, with_variables(getattr(owner, name)))


@pytest.fixture
def ir_dump(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest) -> Iterator[Path]:
    """A fresh folder into which MindSpore saves the graphs that this test compiles."""
    level = _level(request)
    folder = tmp_path / "ir_dump"
    folder.mkdir()
    if mindspore := sys.modules.get("mindspore"):
        before = {key: mindspore.get_context(key) for key in ("save_graphs", "save_graphs_path")}
        mindspore.set_context(save_graphs=level, save_graphs_path=str(folder))
        # Each process numbers its files from 0, so a child must not write into the folder of this one.
        _set_for_children(monkeypatch, _variables(level, folder / "child"))
        yield folder
        mindspore.set_context(**before)
        return
    for name, value in _variables(level, folder).items():  # For a test that runs MindSpore in another process.
        monkeypatch.setenv(name, value)
    yield folder
    if "mindspore" in sys.modules:
        text = "import mindspore at the top of the test file: imported inside a test, it keeps saving graphs"
        request.node.warn(UserWarning(text))
