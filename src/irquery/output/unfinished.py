"""The temporary files that are being written. A process that is told to stop removes them first."""

import os

FILES: set[str] = set()


def remove(path: str) -> None:
    if os.path.exists(path):
        os.remove(path)
    FILES.discard(path)


def remove_all() -> None:
    for path in list(FILES):
        remove(path)
