"""Small helpers for the text of messages."""

from __future__ import annotations

from collections.abc import Sequence


def listing(items: Sequence[object], most: int = 6) -> str:
    """Join items with commas, leaving out the middle of a long list."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        half = most // 2
        words = [*words[:half], f"... {len(words) - 2 * half} more ...", *words[-half:]]
    return ", ".join(words)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
