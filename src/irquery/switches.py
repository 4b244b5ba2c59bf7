"""The environment variables that change how irquery works."""

import os


def uses_shortcuts() -> bool:
    """False on the plain route, which reuses no answer, skips no record and parses each text as it is printed."""
    return os.environ.get("IRQUERY_NO_SHORTCUTS", "") in ("", "0")
