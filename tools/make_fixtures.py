"""Copy the files of each release that the tests use from the corpus of real dumps: make_fixtures.py CORPUS"""

import shutil
import sys
from pathlib import Path

FILES = """
[012]*/lenet_train/*validate*.ir
1.3.0/lenet_train/*validate*.dat
1.6.1/lenet_train/*validate*.dat
1.10.0/lenet_train/*validate*.dat
1.6.1/lenet_train/opt_pass_2_opt_a_*.ir
1.6.1/lenet_train/*_execute_*.ir
1.6.1/lenet_train/graph_build_*.ir
2.10.0/lenet_train/graph_build_*.ir
1.6.1/lenet_train_again/*validate*.ir
2.10.0/lenet_train_again/*validate*.ir
1.6.1/lenet_train_b/*validate*.ir
2.10.0/lenet_train_b/*validate*.ir
[12]*/seed_ms_function/**/*validate*.ir
1.0.0/seed_ms_function/**/*validate*.dat
1.0.0/seed_ms_function/*opt_pass_1_opt_a.ir
1.6.1/seed_cell_ms_function/**/*validate*.ir
1.6.1/seed_slice_error/**/analyze_fail*
1.6.1/seed_slice_error/error.log
2.10.0/seed_slice_error/**/analyze_fail*
2.10.0/seed_slice_error/error.log
[012]*/shape_error/**/analyze_fail*
[012]*/shape_error/error.log
2.10.0/amp/00_bootstrap_*.ir
2.10.0/amp/01_type_inference_*.ir
2.10.0/amp/opt_pass_2_opt_a_*.ir
2.10.0/amp/21_validate_*.ir
2.10.0/amp/verbose_ir_files/hwopt_pm_2_insert_format_*.ir
2.10.0/amp/verbose_ir_files/hwopt_pm_3_insert_cast_cpu_*.ir
2.10.0/amp/23_task_emit_*.ir
2.10.0/parallel/*/*/21_validate_*.ir
2.10.0/control_flow/00_bootstrap_*.ir
2.10.0/control_flow/*_validate_*.ir
1.0.0/control_flow/*1_symbol_resolve.[id][ra]*
1.6.1/control_flow/01_symbol_resolve_000[34].*
2.0.0/control_flow/01_symbol_resolve_0001.ir
0.3.1/arith/*validate.[id][ra]*
1.2.1/dtypes/containers/06_inline_*.ir
1.10.0/dtypes/*/*validate*.ir
2.10.0/dtypes/*validate*.ir
2.10.0/awkward_source/*validate*.ir
1.10.0/awkward_source/*/*validate*.ir
1.10.0/awkward_source/*/*validate*.dat
1.3.0/awkward_source/prints/hwopt_common_before_graph_*.ir
2.10.0/format_switches/ir_format_[01]/*validate*.ir
2.10.0/format_switches/sort_mode_1/*validate*.ir
2.10.0/data_dump/*validate*.ir
2.10.0/data_dump/trace_code_graph_*
2.10.0/data_dump/tensors/**/*.*
1.6.1/data_dump/dump/rank_0/*/ms_*
1.6.1/data_dump/dump/rank_0/LeNet/0/0/Conv2D.*
1.2.1/data_dump/graphs/trace_code_graph_*
1.2.1/data_dump/dump/LeNet/iteration_1/*--Conv2D-op*
1.2.1/data_dump/dump/LeNet/iteration_1/conv1.weight*
failures/runtime_*/error.log
failures/runtime_*/dump/00_*.ir
failures/runtime_*/dump/*_validate_*.ir
failures/runtime_*/dump/*_task_emit_*.ir
failures/runtime_*/dump/graph_build_*.ir
failures/unsupported_kernel/error.log
failures/unsupported_kernel/dump/00_*.ir
failures/unsupported_kernel/dump/*_validate_*.ir
failures/bytecode_shape/error.log
failures/bytecode_shape/rank_0/om/analyze_fail.ir
failures/stale_fail/error.log
failures/stale_fail/rank_0/om/analyze_fail.ir
failures/syntax_try/error.log
failures/syntax_try/rank_0/om/analyze_fail.ir
failures/type_join/error.log
failures/type_join/rank_0/om/analyze_fail.ir
failures/undefined_branch/error.log
failures/undefined_branch/rank_0/om/analyze_fail.ir
"""


def main(corpus):
    fixtures = Path(__file__).parent.parent / "tests" / "fixtures"
    for pattern in FILES.split():
        for file in filter(Path.is_file, Path(corpus).glob(pattern)):
            copy = fixtures / file.relative_to(corpus)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


if __name__ == "__main__":
    main(*sys.argv[1:])
