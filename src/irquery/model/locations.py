"""Source locations."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

_MINDSPORE_SOURCE_TREE = r"mindspore/(?:ops|nn|common|_extends|train|mint|numpy|scipy|parallel|boost|graph)/"


@lru_cache(maxsize=4096)
def package_of(path: str) -> str | None:
    """Return the installed package that a path lies in: "" for Python's own library, None for other code."""
    path = path.replace("\\", "/")
    if installed := re.findall(r"(?:^|/)(?:site|dist)-packages/(?:[^/]*\.egg/)?([^/]*)", path):
        return str(installed[-1]).removesuffix(".py")
    if re.search(rf"(?:^|/){_MINDSPORE_SOURCE_TREE}", path):
        return "mindspore"
    return (
        "" if re.search(r"(?:^|/)(?:lib/python\d[\d.]*|(?:envs/[^/]+|\w*conda\d*|Python\d+)/[Ll]ib)/", path) else None
    )


def short_path(text: str) -> str:
    """Return a path in an installed package from the package's name on. Text shows it so, and JSON has it whole."""
    return re.sub(r"^.*(?:site|dist)-packages[\\/](?=[^\\/]+[\\/])", "", text)


_HOME = r"(?<![\w.~/\\-])(?:/home/[\w.@-]+|/Users/[\w.@-]+|/root|[A-Za-z]:[\\/]+Users[\\/]+[^\\/\"]+|{own})(?=[\\/])"


@cache
def _home_pattern() -> re.Pattern[str]:
    own = os.path.expanduser("~").rstrip("/\\")
    return re.compile(_HOME.replace("{own}", re.escape(own) if os.path.basename(own) else "/root"))


def without_home(text: str) -> str:
    """Write `~` for each home folder in a text. It names a person, and differs from one machine to the next."""
    return _home_pattern().sub("~", text)


@lru_cache(maxsize=4096)
def is_definition(source_line: str) -> bool:
    """Whether a line of Python starts a function."""
    return re.match(r"\s*(def |@)|.*\blambda\b", source_line) is not None


class Frame(NamedTuple):
    """One level of a call stack.

    `text` is the whole first source line, if the dump has it. Lines count from 1. Columns count
    UTF-8 bytes from 0; `end_column` is excluded, and belongs to `end_line`.
    """

    path: str
    line: int
    text: str | None = None
    end_line: int | None = None
    column: int | None = None
    end_column: int | None = None

    @property
    def is_library(self) -> bool:
        """Whether the path lies in an installed package or in MindSpore itself."""
        return package_of(self.path) is not None

    @property
    def is_framework(self) -> bool:
        """Whether the path lies in MindSpore or in Python's own library. An installed model does not."""
        return package_of(self.path) in ("mindspore", "")

    def encloses(self, other: Frame) -> bool:
        """Whether another frame starts in the lines of this one. With no end line, it reaches to the file's end."""
        return self.path == other.path and self.line <= other.line <= (self.end_line or other.line)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def is_simple_statement(frame: Frame) -> bool:
    """Whether a frame is a statement or an expression, rather than a whole function or block."""
    return not re.match(r"\s*(?:@|(?:def|class|if|elif|else|for|while|with|try)\b)", frame.text or "")


def is_bprop(frame: Frame) -> bool:
    """Whether a frame is the `def` of a gradient that the user wrote."""
    return (frame.text or "").lstrip().startswith("def bprop(") and not frame.is_framework


def spelled(frame: Frame) -> str:
    """Return the source text that a frame marks, as far as it is on the first line."""
    end = frame.end_column if frame.end_line == frame.line else None
    return (frame.text or "").encode()[frame.column : end].decode(errors="replace")


Stack = tuple[Frame, ...]
"""Frames, outermost first."""


def own_code(stack: Sequence[Frame]) -> Stack:
    """Return the frames of the program and of its model, wherever that is installed."""
    return tuple(frame for frame in stack if not frame.is_framework)


def user_frames(stack: Sequence[Frame], user_code: Sequence[str] = ()) -> list[Frame]:
    """Return the frames of a stack that are in the user's code.

    That is the code outside installed packages, and the packages in `user_code`. Where a stack has none of
    that, it is the code outside MindSpore and Python's own library, such as a model from an installed package.
    """
    frames = [frame for frame in stack if package_of(frame.path) in (None, *user_code)]
    return frames or list(own_code(stack))


def find_user_frame(stack: Sequence[Frame], user_code: Sequence[str] = ()) -> Frame | None:
    """Return the innermost frame in the user's code."""
    frames = user_frames(stack, user_code)
    return frames[-1] if frames else None


@dataclass(frozen=True)
class Stacks:
    """The call stacks of one node: its own, those of the nodes fused into it, and those of its forward nodes."""

    own: Stack = ()
    fused: tuple[Stack, ...] = ()
    forward: tuple[Stack, ...] = ()

    def __iter__(self) -> Iterator[Stack]:
        return iter((self.own, *self.fused, *self.forward))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Thousands of nodes look things up by one object. Numbers have the same hash in every process."""
        return hash(tuple([frame.line + 1000 * (frame.column or 0) for stack in self for frame in stack]))

    @property
    def innermost_own_frame(self) -> Frame | None:
        """What `user_frame` would be if no code were installed."""
        return next((frames[-1] for frames in map(own_code, (*self.forward, self.own, *self.fused)) if frames), None)

    def user_frame(self, user_code: Sequence[str] = ()) -> Frame | None:
        """Return the innermost frame in the user's code. A gradient has that of its forward node."""
        return _user_frame_of(self, tuple(user_code))


@lru_cache(maxsize=4096)
def _user_frame_of(stacks: Stacks, user_code: tuple[str, ...]) -> Frame | None:
    for stack in (*stacks.forward, stacks.own, *stacks.fused):
        if frame := find_user_frame(stack, user_code):
            return frame
    return None


def package_names(user_code: str | Sequence[str]) -> tuple[str, ...]:
    """Return the folder names of the packages that a user names, as `pip` or `import` spells them."""
    names = [user_code] if isinstance(user_code, str) else user_code
    return tuple(name.replace("-", "_").partition(".")[0] for name in names if name)
