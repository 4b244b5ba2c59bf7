"""Helpers for the text of messages."""

from __future__ import annotations

from collections.abc import Sequence

_MOST_RANGES = 16


def listing(items: Sequence[object], most: int = 6) -> str:
    """Join items with commas, leaving out the middle of a long list."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        half = most // 2
        words = [*words[:half], f"... {len(words) - 2 * half} more ...", *words[-half:]]
    return ", ".join(words)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def rank_ranges(ranks: Sequence[int], most: int = _MOST_RANGES) -> str:
    """Return `0-3,6`, or the start and the end of a long list."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and rank == runs[-1][-1] + 1:
            runs[-1].append(rank)
        else:
            runs.append([rank])
    words = [word for run in runs for word in ([f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run))]
    return ",".join(words if len(words) <= most else [*words[: most - 2], "...", words[-1]])


def ranks_text(ranks: Sequence[int]) -> str:
    return f"rank {ranks[0]}" if len(ranks) == 1 else f"ranks {rank_ranges(ranks)}"
