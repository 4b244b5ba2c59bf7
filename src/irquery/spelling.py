"""Find the names that a user may have meant."""

from __future__ import annotations

import re
from collections.abc import Iterable

from irquery.files.paths import shared_start

_MOST_SUGGESTIONS = 4
_SHORTEST_WITH_WRONG_LETTER = 5  # Shorter names differ by one letter on purpose, as `opt_a` and `opt_b` do.


def _normalize(word: str) -> str:
    return word.lower().replace("_", "")


def in_other_case(word: str, names: Iterable[str]) -> list[str]:
    """Return the names that differ from the word only in case and underscores."""
    key = _normalize(word)
    return sorted(name for name in names if name != word and _normalize(name) == key)


def _is_one_typo_apart(a: str, b: str) -> bool:
    """Whether two letters are swapped, or one is added, lost or wrong. Another digit makes another name."""
    start = shared_start(a, b)
    end = shared_start(a[start:][::-1], b[start:][::-1])
    ours, theirs = a[start : len(a) - end], b[start : len(b) - end]
    if re.search(r"\d", ours + theirs):
        return False
    if len(ours) == 2:
        return ours == theirs[::-1]
    return len(ours) <= 1 and len(theirs) <= 1 and max(len(a), len(b)) >= _SHORTEST_WITH_WRONG_LETTER


def misspelt(word: str, names: Iterable[str]) -> list[str]:
    """Return the names of which the word is very likely a misspelling."""
    names, key = sorted(set(names) - {word}), _normalize(word)
    return in_other_case(word, names) or [name for name in names if _is_one_typo_apart(key, _normalize(name))]


def holding(word: str, names: Iterable[str]) -> list[str]:
    """Return the names of which the word is a whole part, as `fc3` is of `fc3-Dense`. grep would find those."""
    part = re.compile(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])")
    return sorted(name for name in names if part.search(name))


def closest(word: str, names: Iterable[str], likeness: float) -> list[str]:
    """Return a few names that have at least this share of their letters in common with the word, the closest first."""
    from difflib import get_close_matches

    originals = {_normalize(name): name for name in sorted(names)}
    return [originals[name] for name in get_close_matches(_normalize(word), originals, cutoff=likeness)]


def similar(word: str, names: Iterable[str]) -> list[str]:
    """Return the names that are only like the word, the closest first."""
    names, key = sorted(names), _normalize(word)
    return list(dict.fromkeys(closest(word, names, 0.7) + [name for name in names if key in _normalize(name)]))


def did_you_mean(kind: str, word: str, names: list[str]) -> str:
    return f"there is no {kind} {word} here; did you mean {' or '.join(names[:_MOST_SUGGESTIONS])}?"
