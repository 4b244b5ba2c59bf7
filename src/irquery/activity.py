"""What this process is working on. A command shows it on a terminal when the work takes long."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

_STEPS: list[str] = []


@contextmanager
def doing(step: str) -> Iterator[None]:
    _STEPS.append(step)
    try:
        yield
    finally:
        _STEPS.remove(step)


def current_step() -> str:
    return _STEPS[-1] if _STEPS else ""
