"""Parse one file with mindstudio-probe's parser: msprobe_peer.py INSTALL_FOLDER FILE

The module is loaded without its packages' `__init__`, which would import MindSpore.
"""

import importlib
import sys
import types
from pathlib import Path

root, file = map(Path, sys.argv[1:])
for package in ("msprobe", "msprobe.mindspore", "msprobe.mindspore.code_mapping"):
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = [str(root.joinpath(*package.split(".")))]
parser = importlib.import_module("msprobe.mindspore.code_mapping.graph_parser").Parser()
parser.parse(file.read_text(encoding="utf-8"))
print(len(parser.get_nodes()))
