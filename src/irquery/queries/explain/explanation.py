"""The answer of `explain`."""

from __future__ import annotations

from dataclasses import dataclass

from irquery.model.graph import Node
from irquery.model.locations import Frame, Stack, find_user_frame, own_code
from irquery.model.types import Type
from irquery.queries.cost.step_memory import PeakMemory
from irquery.queries.explain.call_report import Branch, CallReport, branches_of, call_reports
from irquery.queries.explain.call_stack import folded_stack
from irquery.queries.explain.failed_call import FailedCall, is_unparsed, is_unread_function
from irquery.queries.explain.messages import Ending
from irquery.queries.explain.names import layer_of


@dataclass(frozen=True, slots=True)
class Explanation:
    """What the input shows of a failure; what it does not show is None or empty."""

    file: str | None
    message: str | None
    op: str | None
    frames: Stack
    calls: tuple[FailedCall, ...] = ()
    """The calls that were being evaluated, outermost first: the last one failed."""
    excerpt: tuple[str, ...] = ()
    named_file: str | None = None
    depth: int = 0
    """How many calls were being evaluated. A file may show fewer."""
    candidates: tuple[Node, ...] = ()
    """The nodes of the dump that fit a run-time error. If there is only one, it is also in `calls`."""
    is_inferred: bool = False
    """Whether the failing node is only the one candidate that fits, and no file names it."""
    is_line_from_traceback: bool = False
    """Whether only Python's traceback has a line of the user's. The fault may be in code that this line runs."""
    compile: int | None = None
    """The compile that holds the node of a run-time error, if the dump has several."""
    warnings: tuple[str, ...] = ()
    """What was left out or could not be read, such as an analyze_fail file of another run."""
    hints: tuple[str, ...] = ()
    """How to get a better answer."""
    user_code: tuple[str, ...] = ()
    """The installed packages whose lines count as the user's."""
    causes: tuple[str, ...] = ()
    """The earlier records of the log that may say why."""
    other_errors: tuple[str, ...] = ()
    """The first line of each other exception in the log."""
    rank: int | None = None
    """The rank that failed, if a folder, the log's name or its prefix tells."""
    same_ranks: tuple[int, ...] = ()
    """All the ranks that have this error on this line."""
    is_repeat: bool = False
    """Whether an earlier explanation is of another of the `same_ranks`."""
    is_secondary: bool = False
    """Whether this rank only lost its peer, or only reports that another process failed."""
    memory: PeakMemory | None = None
    """For a kernel that ran out of memory, what is alive while it runs. `peak_bytes` is the sum of that."""
    ending: Ending = "exception"
    """How the process ended."""
    became: str | None = None
    """The last error of a chain that starts with `message`."""

    @property
    def model_frame(self) -> Frame | None:
        """The innermost frame outside MindSpore and Python, if that is not `user_frame` but in an installed package."""
        frames = own_code(self.frames)
        return frames[-1] if frames and frames[-1] != self.user_frame else None

    @property
    def user_frame(self) -> Frame | None:
        """The innermost frame in the user's code."""
        return find_user_frame(self.frames, self.user_code)

    @property
    def input_types(self) -> tuple[Type | None, ...]:
        return tuple(argument.type for argument in self.calls[-1].arguments) if self.calls else ()

    @property
    def scope(self) -> str | None:
        """The layer that failed, as a path of cells: `body-SequentialCell/0-Conv2d`."""
        nodes = [call.node for call in self.calls]
        return layer_of(nodes[-1], nodes[:-1]) if nodes else None

    @property
    def unread_function(self) -> str | None:
        """The entry function, if the failure came while MindSpore read it, before any operator ran."""
        return self.calls[-1].op if self.calls and is_unread_function(self.calls[-1].node) else None

    @property
    def is_node_unparsed(self) -> bool:
        """Whether irquery could not parse the failing node, so that its name and inputs may be missing or wrong."""
        return bool(self.calls) and is_unparsed(self.calls[-1].node)

    @property
    def call_reports(self) -> tuple[CallReport, ...]:
        """The failed call with its inputs. If it lies in a library, the user's own call comes first."""
        return call_reports(self.calls) if self.calls and not self.unread_function else ()

    @property
    def branches(self) -> tuple[Branch, ...]:
        """Both sides of an `if` whose results could not be joined."""
        return tuple(branches_of(self.calls[-1].node)) if self.calls else ()

    @property
    def call_stack(self) -> dict[Frame, int]:
        """`frames` without branches and loops, each once, with how often a recursion at least repeats it."""
        return folded_stack(self.frames, [call.node for call in self.calls])

    @property
    def marked_depth(self) -> int:
        """How many of the `depth` calls the file shows."""
        failure = self.calls[-1].node.graph.module.failure if self.calls else None
        return len(failure.nodes) if failure else 0

    @property
    def used_at(self) -> Frame | None:
        """Where the failing node's result is used, if that node has no line number."""
        if not self.calls or not self.frames or (self.user_frame or self.frames[-1]).line:
            return None
        frames = (user.user_frame for user in self.calls[-1].node.users)
        return next((frame for frame in frames if frame and frame.line), None)
