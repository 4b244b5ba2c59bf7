"""Translate GNU grep's basic and extended regular expressions to Python's syntax."""

from __future__ import annotations

import re
import warnings

from irquery.errors import IrqueryError

_SPACE = r"[^\S\x1c-\x1f\x85\xa0\u2007\u202f]"  # The C library does not count no-break spaces as spaces.
_CLASSES = {
    "alpha": r"[^\W\d_]",
    "alnum": r"[^\W_]",
    "digit": "[0-9]",
    "xdigit": "[0-9A-Fa-f]",
    "upper": "[A-ZÀ-ÖØ-ÞΑ-ΩА-Я]",
    "lower": "[a-zß-öø-ÿα-ωа-я]",
    "space": _SPACE,
    "blank": r"[ \t]",
    "punct": r"(?:_|[^\w\s\x00-\x1f\x7f])",
    "cntrl": r"[\x00-\x1f\x7f]",
    "graph": r"[^\s\x00-\x1f\x7f]",
    "print": r"[^\x00-\x1f\x7f]",
}
_ESCAPES = {"w": r"\w", "W": r"\W", "s": _SPACE, "S": f"(?:(?!{_SPACE}).)"}
_ESCAPES |= {"<": r"\b(?=\w)", ">": r"\b(?<=\w)", "b": r"\b", "B": r"(?:\B|^$)", "`": r"\A", "'": r"\Z"}
_BRACKETS = r"\[\^?\]?(?:\[([:.=]).*?\1\]|[^\]])*\]"


def _bracket(text: str) -> str:
    """Translate `[...]`, in which a backslash is an ordinary character."""
    is_negated = text.startswith("[^")
    body = text[2:-1] if is_negated else text[1:-1]
    if not body:
        raise re.error("unmatched [")
    if re.fullmatch(r":\w+:", body):
        raise re.error("a character class is written [[:space:]], not [:space:]")
    choices = []
    for name, single, low, high in re.findall(r"(?s)\[:(.*?):\]|\[[.=](.)[.=]\]|(.)(?:-(.))?", body):
        if name and name not in _CLASSES:
            raise re.error(f"there is no character class [:{name}:]")
        span = f"[{re.escape(low)}-{re.escape(high)}]" if high else re.escape(single or low)
        choices.append(_CLASSES[name] if name else span)
    return f"(?:(?!{'|'.join(choices)}).)" if is_negated else f"(?:(?={'|'.join(choices)}).)"


def _translate(pattern: str, is_extended: bool, first_group: int) -> str:
    # A basic expression spells its operators with a backslash, and an extended one without.
    mark = "" if is_extended else "\\"
    interval = r"\{\d*(?:,\d*)?\}" if is_extended else r"\\\{\d*(?:,\d*)?\\\}"
    tokens = [found[0] for found in re.finditer(rf"(?s){_BRACKETS}|{interval}|\\.|.", pattern)]
    out: list[str] = []
    open_groups: list[int] = []
    atom: int | None = None  # The index in `out` where the last atom starts. A repeat applies to that atom.
    for index, token in enumerate(tokens):
        is_repeat = token in ("*", mark + "+", mark + "?") or bool(re.fullmatch(interval, token))
        at_start = not out or out[-1] in ("(", "|")
        if token.replace("\\", "") == "{}" and is_repeat:
            if atom is not None:
                raise re.error("an interval needs a number; a literal { is written [{]")
            is_repeat = False
        if is_repeat and atom is not None:
            out[atom:] = ["(?:" + "".join(out[atom:]) + ")" + token.replace("\\", "")]
        elif is_repeat and is_extended:
            continue
        elif token in (mark + "(", mark + "|"):
            if token[-1] == "(":
                open_groups.append(len(out))
            out.append(token[-1])
            atom = None
        elif token == mark + ")" and open_groups:
            out.append(")")
            atom = open_groups.pop()
        elif token == "^" and (is_extended or at_start):
            atom = len(out) if is_extended else None
            out.append("^")
        else:
            at_end = tokens[index + 1 : index + 2] in ([], ["\\)"], ["\\|"])
            atom = len(out)
            out.append("$" if token == "$" and (is_extended or at_end) else _atom(token, is_extended, first_group))
    return "".join(out).removeprefix("(?:.)*")


def _atom(token: str, is_extended: bool, first_group: int) -> str:
    if token in ("[", "\\") or (token in ("\\)", "\\{") and not is_extended):
        raise re.error(f"unmatched {token}")
    if token == ".":
        return token
    if token[0] == "[":
        return _bracket(token)
    if token[0] != "\\" or len(token) > 2:
        return re.escape(token.replace("\\", ""))
    if token[1] in "123456789":
        return f"(?:\\{int(token[1]) + first_group})"
    return _ESCAPES.get(token[1]) or re.escape(token[1])


def compile_grep(text: str, syntax: str | None, ignore_case: bool) -> re.Pattern[str]:
    """Compile literal text (None), or a `basic` or `extended` expression. Each line of it is an alternative."""
    choices: list[str] = []
    groups = 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python gives a FutureWarning for sets such as `[[a]`.
            for line in text.split("\n"):
                choices.append(_translate(line, syntax == "extended", groups) if syntax else re.escape(line))
                compiled = re.compile("|".join(choices), re.IGNORECASE if ignore_case else 0)
                groups = compiled.groups
    except (re.error, OverflowError, RecursionError) as error:
        raise IrqueryError(f"bad regular expression {text[:80]!r}: {getattr(error, 'msg', 'it is too big')}") from None
    return compiled
