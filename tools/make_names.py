"""Write the lists of MindSpore's names that tell a typo from a true zero.

    python tools/make_names.py WHEEL... [FOLDER...]

Give wheels of MindSpore, the oldest first. They are only read as archives, so any platform will do.
Some attributes are named only in MindSpore's compiled code. Folders of real dumps add those.
"""

import ast
import re
import sys
import warnings
import zipfile
from pathlib import Path

import irquery

MODEL = Path(__file__).parent.parent / "src/irquery/model"

OPERATOR_IN_HEADER = r'(?:\bk\w+OpName|\bkName\w+) =\s*"(\w+)"|make_shared<Primitive>\(\s*"(\w+)"'
OPERATOR_IN_PYTHON = r"""\b(?:Primitive|MultitypeFuncGraph)\(\s*["'](\w+)["']"""
ATTRIBUTE_IN_PYTHON = r"""\badd_prim_attr\(\s*["'](\w+)["']"""
CONSTANT_IN_HEADER = r'\bconstexpr (?:auto|char) \w+(?:\[\])? =\s*"([A-Za-z]\w+)"'
HEADERS_WITH_WORDS = ("/utils/utils.h", "/ops_info/ops_utils.h", "/op_name.h", "/utils/flags.h", "/ir/func_graph.h")


def argument_names(definition, method):
    for item in definition.body:
        if isinstance(item, ast.FunctionDef) and item.name == method:
            return [argument.arg for argument in item.args.args[1:]]
    return []


def primitive_classes(text):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Old releases have invalid escapes in their docstrings.
        tree = ast.parse(text)
    return [item for item in tree.body if isinstance(item, ast.ClassDef) and item.bases]


def read_python(path, text, operands, words):
    for name in re.findall(OPERATOR_IN_PYTHON, text):
        operands.setdefault(name, [])
    words.update(re.findall(ATTRIBUTE_IN_PYTHON, text))
    is_generated = path.endswith(("/gen_ops_prim.py", "/manually_defined/ops_def.py"))
    if not is_generated and "/ops/operations/" not in path:
        return
    for definition in primitive_classes(text):
        settings = argument_names(definition, "__init__")
        words.update(settings)
        operands.setdefault(definition.name, [])
        if is_generated:  # The settings of these operators follow their inputs, as operands.
            operands[definition.name] = argument_names(definition, "__call__") + settings


def read_header(path, text, operands, words):
    for groups in re.findall(OPERATOR_IN_HEADER, text):
        operands.setdefault("".join(groups), [])
    if path.endswith(HEADERS_WITH_WORDS):
        words.update(re.findall(CONSTANT_IN_HEADER, text))


def read_dumps(folder, operands, words):
    for file in [*Path(folder).rglob("*_validate*.ir"), *Path(folder).rglob("graph_build*.ir")]:
        for node in irquery.parse(file.read_bytes()).nodes:
            words.update(filter(str.isidentifier, node.attrs))
            if not node.op.startswith("GraphKernel_"):
                operands.setdefault(node.op, [])


def main(paths):
    operands, words = {}, set()
    wheels = [path for path in paths if path.endswith(".whl")]
    for folder in set(paths) - set(wheels):
        read_dumps(folder, operands, words)
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for path in archive.namelist():
                if path.endswith(".py") and "/_akg/" not in path:
                    read_python(path, archive.read(path).decode(errors="replace"), operands, words)
                elif path.endswith(".h") and "/third_party/" not in path:
                    read_header(path, archive.read(path).decode(errors="replace"), operands, words)
    releases = ", ".join(Path(wheel).name.split("-")[1] for wheel in wheels)
    origin = f"# Made by tools/make_names.py from MindSpore {releases}.\n"
    lines = [" ".join([name, *operands[name]]) + "\n" for name in sorted(operands)]
    title = "# Each operator, and the names of its operands in the newest release that lists them.\n"
    (MODEL / "known_operators.txt").write_text(title + origin + "".join(lines))
    lines = [word + "\n" for word in sorted(words - operands.keys())]
    (MODEL / "known_words.txt").write_text("# Keys and values of attributes.\n" + origin + "".join(lines))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
