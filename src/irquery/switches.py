"""The environment variables that change how irquery works."""

import os


def uses_shortcuts() -> bool:
    """False on the plain route, which reuses no answer, skips no record and parses each text as it is printed."""
    return os.environ.get("IRQUERY_NO_SHORTCUTS", "") in ("", "0")


def cache_folder() -> str | None:
    """Return the folder in which traced lines are stored, or None if they are not."""
    folder = os.environ.get("IRQUERY_CACHE_DIR")
    if folder == "" or not uses_shortcuts():
        return None
    if folder is None:
        import platformdirs  # Most commands store nothing, and start sooner without it.

        return platformdirs.user_cache_dir("irquery", appauthor=False)
    return os.path.abspath(os.path.expanduser(os.path.expandvars(folder)))
