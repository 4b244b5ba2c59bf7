from __future__ import annotations

import os
from typing import Any

import click

from irquery.commands import options as shared
from irquery.commands.console import Console
from irquery.model.full_names import find_full_names
from irquery.output.json import node_record
from irquery.output.text.nodes import detail_lines, node_lines
from irquery.queries.locate import is_source_line, is_stream_kernel


@click.command("locate", short_help="The nodes of a source line; the source of a node.")
@click.argument("target")
@shared.paths
@shared.all_frames
@shared.choice
@shared.output
def command(target: str, paths: tuple[str, ...], all_frames: bool, **options: Any) -> int:
    """List the nodes of a source line, or show where a node comes from.

    TARGET is FILE:LINE; a full name or its tail, also as a profiler or statistic.csv spells it; %12 or
    @GRAPH:%12; the name of a data dump's file; or a line of an error message or of the dump. Full names
    are looked up in the back end's final graph, because kernel errors, profiles and tensor files use
    its numbering.

    \b
    Examples:
      irquery locate net.py:46 dump/
      irquery locate Conv2D-op0 dump/
      irquery locate %12 dump/21_validate_0076.ir
    """
    if os.path.isdir(target) and not os.path.exists(paths[-1]):
        raise click.UsageError("the TARGET comes first, and then the PATH.")
    console = Console.current()
    dump = shared.open_dump(paths, options)
    nodes = console.even_if_partial(dump.locate, target)
    is_line = is_source_line(target)
    if console.is_json:
        console.write_records(map(node_record, nodes))
    elif is_line and not all_frames:
        console.write(node_lines(nodes))
    else:
        for index, node in enumerate(nodes):
            if index > 0:
                console.write_blank_line()
            console.write(detail_lines(node, all_frames))
    if not nodes and console.is_complete:
        if is_line:
            console.hint(dump.hints(at=target) or [f"no node is at {target}"])
        elif not is_stream_kernel(target):  # A warning has said what that is.
            console.hint([f"no node is called {' or '.join(find_full_names(target)) or target}"])
    return 0 if nodes else 1
