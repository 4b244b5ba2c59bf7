"""Coverage-guided fuzzing with Atheris: fuzz.py dump|pattern FOLDER [libFuzzer options]

Any exception but an IrqueryError is a fault, and so is an export that does not read back equal.
The smallest input of each kind of fault is kept in FOLDER/faults, and the run goes on.
"""

import sys
import traceback
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["irquery"]):
    import irquery
    from irquery.engine.results import FileResult
    from irquery.output.html.snapshots import take_snapshot
    from irquery.output.ir_printer.module import canonical_lines
    from irquery.output.json import node_record
    from irquery.output.text.explanations import explanation_lines
    from irquery.output.text.nodes import detail_lines
    from irquery.queries.diff.changes import list_changes
    from irquery.queries.explain.explain import _from_module
    from irquery.selectors.pattern_filters import MatchFilter

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
LENET = (FIXTURES / "2.10.0/lenet_train/31_validate_0032.ir").read_text(encoding="utf-8")
MODULE = irquery.parse(LENET)
SMALL = irquery.parse(next(FIXTURES.glob("2.10.0/seed_ms_function/*.ir")).read_bytes())


def dump(data):
    try:
        module = irquery.parse(data)
    except irquery.IncompleteError as error:
        module = error.partial
    for node in module.nodes:
        node_record(node), list(detail_lines(node, False)), node.users
    take_snapshot(module, SMALL, list_changes(SMALL, module), keeps_flow=False)
    for graph in module.graphs:
        graph.topological_order()
    if module.failure:
        list(explanation_lines(_from_module(module, ()), False))
    text = "".join(canonical_lines(module))
    try:
        assert irquery.diff(module, irquery.parse(text)) == []
    except irquery.IrqueryError as error:
        raise AssertionError("the export does not read back") from error


def pattern(data):
    matcher = MatchFilter([data.decode("utf-8", "replace")])
    matcher.filter(MODULE, MODULE.nodes, FileResult())
    matcher.why_not(MODULE.nodes[6])


def seeds(target):
    if target is pattern:
        own = ["%m = MatMul; Add(%m, ...); ReLU|Tanh(%m) : <Tensor[Float16], (_, 7)>", "Conv* {a: [1, 'x'], b}"]
        return [line.encode() for line in own + [node.text.split("\n")[0] for node in MODULE.nodes]]
    files = [file.read_bytes() for file in FIXTURES.rglob("*") if file.suffix in (".ir", ".dat")]
    return [data for data in files if len(data) < 4000] + [data[:2500] for data in files]


def main(name, folder, *options):
    target, inputs, faults = {"dump": dump, "pattern": pattern}[name], Path(folder, "inputs"), Path(folder, "faults")
    for each in (inputs, faults):
        each.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (inputs / f"seed{number}").write_bytes(seed)

    def attempt(data):
        try:
            target(data)
        except irquery.IrqueryError:
            pass
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kept = faults / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)

    warnings.simplefilter("ignore")
    atheris.Setup(
        [sys.argv[0], str(inputs), "-timeout=10", "-max_len=4000", f"-artifact_prefix={faults}/", *options], attempt
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
