"""Write a file whole or not at all. A stream that is open already is written to where it stands."""

from __future__ import annotations

import io
import os
import re
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress

from irquery.errors import IrqueryError
from irquery.files.io import is_open_as, is_stream
from irquery.output import unfinished
from irquery.output.protected_files import refuse_to_replace
from irquery.output.waiting_file import whole_writer


def write_file(path: str, chunks: Iterable[str], inputs: Iterable[str]) -> None:
    """Write to a path, or to standard output for `-`."""
    data = (chunk.encode("utf-8", "backslashreplace") for chunk in chunks)
    if path == "-":
        sys.stdout.flush()
        if isinstance(sys.stdout.buffer, io.RawIOBase):
            _write_to_descriptor(sys.stdout.fileno(), data)
        else:
            sys.stdout.buffer.writelines(data)
        return
    try:
        if (descriptor := _descriptor_named_by(path)) is not None:
            sys.stdout.flush()
            _write_to_descriptor(descriptor, data)
        elif is_stream(path):  # A pipe or a device cannot be replaced, only written to.
            with open(path, "wb") as file:
                file.writelines(data)
        else:
            if os.path.isfile(path):
                refuse_to_replace(path, inputs)
            _replace(os.path.realpath(path), data)
    except OSError as error:
        raise IrqueryError(f"cannot be written: {error.strerror}", path) from None


def _descriptor_named_by(path: str) -> int | None:
    """Return 1 for `/dev/stdout`, and N for `/dev/fd/N`. The file behind it may be open for appending."""
    if not os.path.islink(path) and not os.path.abspath(path).startswith("/dev/fd/"):
        return None
    numbered = re.search(r"/fd/(\d{1,9})\Z", path)
    descriptors = [int(numbered[1])] if numbered else [1, 2]
    return next((each for each in descriptors if is_open_as(path, each)), None)


def _write_to_descriptor(descriptor: int, data: Iterable[bytes]) -> None:
    with whole_writer(descriptor) as file:
        file.writelines(data)


def _replace(target: str, data: Iterable[bytes]) -> None:
    temporary = os.path.join(os.path.dirname(target), f".irquery-{os.urandom(6).hex()}.part")
    try:
        unfinished.FILES.add(temporary)
        with open(temporary, "xb") as file:
            if os.path.exists(target):  # Before any byte is written, since the file may be private.
                _copy_permissions(target, temporary)
            file.writelines(data)
        os.replace(temporary, target)
    finally:
        unfinished.remove(temporary)


def _copy_permissions(source: str, target: str) -> None:
    if sys.platform != "win32":
        status = os.stat(source)
        with suppress(PermissionError):  # Only root can give a file away.
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    shutil.copymode(source, target)
