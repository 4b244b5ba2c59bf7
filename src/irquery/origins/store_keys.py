"""Where the traced lines of a file are stored: under a digest of all that they come from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_hexdigest

from irquery.errors import IrqueryError
from irquery.files.catalog import Catalog
from irquery.files.io import open_source
from irquery.files.stamps import unchanged_path
from irquery.origins.other_files import Role
from irquery.switches import cache_folder

_TRACING_CODE = ("model", "origins", "parser")
_PIECE_SIZE = 1 << 18


class StoreKeys:
    """The keys for the files of one dump. It pickles, so that other processes can use it."""

    def __init__(self, catalog: Catalog, user_code: Sequence[str]) -> None:
        self._working_folder = catalog.working_folder
        self._stamps = catalog.stamps
        self._dump_folders = {stage.run for stage in catalog.named + catalog.found} | set(catalog.paths)
        self._user_code = tuple(user_code)
        self._digests: dict[str, str] = {}

    def folder(self) -> str | None:
        """Return the cache folder, unless the store is off. Nothing is ever written into a dump."""
        folder = cache_folder()
        if folder is None:
            return None
        real = Path(folder).resolve()
        dumps = (Path(self._working_folder, each).resolve() for each in self._dump_folders)
        return None if any(map(real.is_relative_to, dumps)) else folder

    def key(self, path: str, role_of: Callable[[str], Role]) -> str | None:
        """Return None if one of the files has changed since it was listed, or cannot be read."""
        try:
            return xxh3_128_hexdigest(ascii((_code_digest(), self._user_code, self._inputs(path, role_of))).encode())
        except IrqueryError:
            return None

    def _inputs(self, path: str, role_of: Callable[[str], Role]) -> object:
        """The paths are left out, so a dump that was moved or copied keeps its lines."""
        role = role_of(path)
        source = role.source and (self._inputs(role.source.path, role_of), role.source.conflict)
        bodies = role.bodies and (self._digest(role.bodies.path), role.bodies.conflict)
        return self._digest(path), role._replace(source=None, bodies=None), source, bodies

    def _digest(self, path: str) -> str:
        whole_path = unchanged_path(self._working_folder, path, self._stamps.get(path))
        if path not in self._digests:
            self._digests[path] = _file_digest(whole_path)
        return self._digests[path]


def _file_digest(path: str) -> str:
    digest = xxh3_128()
    with open_source(path) as file:
        while piece := file.read(_PIECE_SIZE):
            digest.update(piece)
    return digest.hexdigest()


@cache
def _code_digest() -> str:
    """Two installs from git can have one version number, so the key holds the code itself."""
    package, digest = Path(__file__).parent.parent, xxh3_128()
    files = [file for name in _TRACING_CODE for file in (package / name).rglob("*.*")]
    for file in sorted([package / "__init__.py", *files]):
        if file.suffix in (".py", ".lark", ".txt"):
            digest.update(file.read_bytes())
    return digest.hexdigest()
