"""Put the assets and the data into one HTML file."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

# The scripts are joined into one module, so each can use what the earlier ones declare.
_SCRIPTS = (
    "dom", "data", "search", "history", "state",
    "passes", "bars", "source", "offers", "nodes", "details", "graph", "main",
)  # fmt: skip


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def page_text(payload: dict[str, Any]) -> str:
    """Return the page. Dump text is embedded only as base64, and the content security policy blocks other scripts."""
    style, script = _asset("page.css"), "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    data = gzip.compress(json.dumps(payload, separators=(",", ":")).encode(), compresslevel=4, mtime=0)
    return Template(_asset("page.html")).substitute(
        style=style,
        style_digest=_digest(style),
        script=script,
        script_digest=_digest(script),
        data=base64.b64encode(data).decode(),
    )
