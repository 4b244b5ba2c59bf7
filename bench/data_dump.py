"""Make a clean data dump of 2 GB, or check one for NaN with a plain NumPy loop.

data_dump.py make FOLDER
data_dump.py check FOLDER
"""

import sys
from pathlib import Path

import numpy

KERNELS = 250
ITERATIONS = 2
SHAPE = (500, 1000)  # 2 MB of Float32. Each kernel has one input and one output.


def graph_text():
    tensor = f"<Tensor[Float32], {SHAPE}>"
    lines = ["# IR entry: @kernel_graph0", "# Total subgraphs: 1", "", "# Total params: 1", "# Params:"]
    lines += [f"%para1_x: {tensor}", "", "subgraph attr:", "subgraph instance: kernel_graph0 : 0x1", ""]
    lines.append("subgraph @kernel_graph0() {")
    for number in range(KERNELS):
        source = f"%{number - 1}" if number else "%para1_x"
        lines.append(f"  %{number}(CNode_{number}) = PrimFunc_Neg({source})")
        lines.append(f"      : ({tensor}) -> ({tensor})")
        lines.append(f"      # Fullname with scope: (Default/Neg-op{number})")
        lines.append("      # In file /project/net.py:11, 12~14/        x = -x/")
    return "\n".join([*lines, f"  Return(%{KERNELS - 1})", f"      : ({tensor})", "}", ""])


def make(folder):
    rank = folder / "rank_0"
    (rank / "graphs").mkdir(parents=True)
    (rank / "graphs/ms_output_trace_code_graph_0.ir").write_text(graph_text())
    (rank / "execution_order").mkdir()
    order = ["NodeExecutionOrder-FullNameWithScope", *(f"Default/Neg-op{number}" for number in range(KERNELS))]
    (rank / "execution_order/ms_execution_order_graph_0.csv").write_text("\n".join(order) + "\n")
    array = numpy.random.default_rng(0).standard_normal(SHAPE, "f4")
    time = 1_700_000_000_000_000
    for iteration in range(ITERATIONS):
        (step := rank / f"Net/0/{iteration}").mkdir(parents=True)
        for number in range(KERNELS):
            result = -array
            for side, values in (("input", array), ("output", result)):
                time += 1000
                numpy.save(step / f"Neg.Default_Neg-op{number}.0.0.{time}.{side}.0.DefaultFormat.Float32.npy", values)
            array = result


def check(folder):
    """Print the number of clean files."""
    print(sum(bool(numpy.isfinite(numpy.load(file)).all()) for file in folder.rglob("*.npy")))


if __name__ == "__main__":
    {"make": make, "check": check}[sys.argv[1]](Path(sys.argv[2]))
