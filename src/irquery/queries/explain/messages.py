"""What the text of MindSpore's error messages says. All knowledge of their wording is in `_WORDING`."""

from __future__ import annotations

import re
from typing import Literal

from irquery.model.full_names import find_full_names, last_segment, strip_op_number
from irquery.model.graph import Node
from irquery.model.operators import operator_name
from irquery.model.types import Shape

Ending = Literal["exception", "abort", "signal", "killed", "interrupted"]

# What a shell, a launcher, Python or a notebook says when a process dies. A shell may put its script's line in front.
_SHELL = r"^(?:\S+: line \d+: +\d+ |\[\d+\][+-]? +(?:\d+ )?)?"
_REST = r"(?: +\(core| {2}|\s*$)"
_CODE = r"(?:with exception\. Error code|exit ?code|exited on signal|died with <Signals\.\w+) *:? +-?"
_DEATHS: dict[Ending, str] = {
    "abort": rf"{_SHELL}Aborted{_REST}|^terminate called|^Fatal Python error: Aborted"
    rf"|\] Signal: Aborted|{_CODE}(?:6|134)\b|^The Kernel crashed|kernel appears to have died",
    "signal": rf"{_SHELL}(?:Segmentation fault|Bus error|Illegal instruction|Floating point exception){_REST}"
    rf"|^Fatal Python error: [SBIF]|^Windows fatal exception|\] Signal: [A-Z]|{_CODE}(?:11|139|1073741819)\b",
    "killed": rf"{_SHELL}Killed{_REST}|main process disappeared|{_CODE}(?:9|137)\b"
    r"|^(?:slurmstepd|srun): .*(?:oom.kill|Out Of Memory|CANCELLED|Killed)|\bOOMKilled\b",
    # MindSpore answers Ctrl-C by sending itself SIGTERM.
    "interrupted": rf"{_SHELL}Terminated{_REST}|receive KeyboardInterrupt signal|{_CODE}(?:(?<=-)2|15|130|143)\b",
}
_DEATH = re.compile("|".join(f"(?P<{ending}>{words})" for ending, words in _DEATHS.items()))
_WORDS_OF_DEATH = (
    "abort", "termin", "fault", "fatal", "bus error", "illegal", "floating", "signal", "kill", "code", "kernel",
    "disappeared", "slurm", "srun",
)  # fmt: skip
"""Each line that fits has one of these. Looking for them first is several times faster."""

_WORDING = {
    # For 'Gather', ...    For primitive[Add], ...    Select CPU operator[Erfinv] fail!    optype: [Mul]
    "operator": r"(?:For (?:primitive)? ?['\[]|[Oo]perator ?\[|optype: ?\[)([\w.-]+)['\]]"
    r"|For ([A-Z]\w+),|Function (S.Prim.\w+)'s|operator (\w+) init failed",
    # Cholesky expects ...    This word is taken for an operator only if the dump has one of that name.
    "subject": r"\A(?:[\w.]+: )?([A-Z]\w+) (?:expects|requires|supports|only|does not|must|op|kernel)\b",
    # the 'input_indices' should be in the range [0, 4), but got 9    must be in [-3, 3)
    "size": r"(?:range:?|range of|be in) \[(?:0|-\d+), ?(\d{1,18})\)",
    # x.shape = [2, 3]    the shape of 'x' is (2, 3)
    "shape": r"[Ss]hape[^\[(\n]{0,30}(?:[\[(]|\[const vector\]\{)(\d{1,18}(?:, ?\d{1,18})*),?[\])}]",
    # The supported data types are ..., but get input[BFloat16 Int32 ] and output[BFloat16 ]
    "dtypes": r"but get input\[([\w ]+)\]",
    "called graph": r"FunctionGraph ID : (\S+)",
    "too deep": r"Exceed function call depth limit (\d+)",
    "target shape": r"out_shape: \[const vector\]\{([-\d, ]+)\}",
    # A failed join names the true branch first.
    "joined": r"Join Failed: (?:dtype1 = (\w+), dtype2 = (\w+)|shape1 = (\(.*?\)), shape2 = (\(.*?\))"
    r"|Abstract type Abstract(\w+) cannot join with Abstract(\w+))",
    # Titles of sections that do not hold the cause.
    "other section": r"(?<!Python )Call Stack|Traceback of Net|Caught exception|Warning Message"
    r"|Unexpected Exception Raised",
    # The heading of a section that only repeats the message in the compiler's own terms.
    "internals": r"Framework Error Message: \(For framework developers\)",
    # The C++ source file that raised the error is one that infers shapes and types.
    "inference": r"(?m)^mindspore/\S*(?:/infer/|/ops_func_impl/|core/ops/|core/abstract/)",
    "supported types": r"^InputDesc \[0\] support",
    "out of memory": r"Memory not enough|memory isn't enough|[Oo]ut of memory",
    # What fails because something else has: a pipe to a dead process, a launcher, or a message that is not UTF-8.
    "after-effect": r"^(?:[\w.]+\.)?(?:BrokenPipe|EOF|Connection\w+|CalledProcess|ChildFailed|UnicodeDecode)Error\b"
    r"|^KeyboardInterrupt|Distributed job exited with exception|^(?:Worker|Scheduler) process \d+ exit",
    # A launcher or an editor says that the program failed.
    "failed exit": rf"{_CODE}[1-9]|^a non-zero exit code|exited with non-zero status",
    "interrupt": r"^KeyboardInterrupt",
    # A line that shows that the program goes on: a step of training, or its last words.
    "work": r"(?i)^\W*(?:train\w*\W+|eval\w*\W+)?(?:epoch|step|iter(?:ation)?|batch)\W{1,4}\d"
    r"|^\S.{0,300}\b(?:epoch|step|iter)\W{1,6}\d.{0,80}\bloss\b|^Train epoch time"
    r"|^\W*(?:(?:train\w*|run|job|all) (?:is )?)?(?:finished|done|completed?|success\w*)\W*$",
    # A step that tells how many there are: epoch 7 of 50, Epoch:[  1/  2].
    "progress": r"(?i)\b(?:epoch|step)\W{1,6}(\d{1,9}) *(?:/|of) *(\d{1,9})",
    # A rank that waited in vain for another.
    "lost peer": r"(?i)\bEI000[26]\b|socket time ?out|notify wait|wait execution of the notify|heartbeat"
    r"|connection (?:reset|closed|refused)|(?:nodes?|cluster|topology)\b.{0,80}timed? ?out|remote (?:rank|peer|side)",
    # A record of the device. It counts also after another record of its module.
    "device": r"\bE[A-Z\d]\d{4}\b|Dump node \(",
    # The compiler logs its stack before Python prints the exception. Such a record gives no cause.
    "announcement": r"^Exception happened, check the|^\*{20}|^The function call stack",
    "failed node": r"Dump node \(|[Ff]ailed to launch kernel|Launch kernel failed",
    "failed import": r"No module named '(?:te|tbe|topi|hccl|acl)\b|Load dynamic library.{0,200}failed"
    r"|lib(?:ascend|hccl|ge_|acl|runtime|graph)\w*\.so.{0,40}cannot open",
    # A CPU build logs a failed import in each run. It is a cause only of an error about the device.
    "needs device": r"(?i)ascend|device|\b(?:cann|tbe|GE)\b|hccl|\bacl|kernel build|not regist|no module named",
}


def stated_in(fact: str, message: str) -> tuple[str, ...]:
    """Return the words in which a message states a fact; empty if it does not."""
    found = re.search(_WORDING[fact], message)
    return tuple(group for group in found.groups() if group) if found else ()


def says(fact: str, text: str) -> bool:
    return re.search(_WORDING[fact], text) is not None


def death_in(line: str) -> Ending | None:
    """Return how a process died, if a line tells that."""
    lower = line.lower()
    found = _DEATH.search(line) if any(word in lower for word in _WORDS_OF_DEATH) else None
    return next((ending for ending in _DEATHS if found and found[ending]), None)


def operator_in(message: str) -> str | None:
    """Return the operator that a message names, by itself or in a kernel's full name."""
    if named := stated_in("operator", message):
        return operator_name(named[0])
    names = find_full_names(message)
    return strip_op_number(last_segment(names[0])) if names else None


def size_in(message: str) -> int | None:
    """Return the size of the axis that an index must stay inside."""
    found = re.search(_WORDING["size"], message)
    return int(found[1]) if found else None


def shapes_in(message: str) -> list[Shape]:
    return [tuple(map(int, sizes.split(","))) for sizes in re.findall(_WORDING["shape"], message)]


def dtypes_in(message: str) -> list[str]:
    """Return the dtypes of the inputs for which there is no kernel."""
    found = re.search(_WORDING["dtypes"], message)
    return found[1].split() if found else []


def is_cause_section(title: str) -> bool:
    return re.search(_WORDING["other section"], title) is None


def message_of(node: Node) -> str:
    """The error text in the node's file. Files from before MindSpore 2.2 have none."""
    failure = node.graph.module.failure
    return failure.log if failure else ""


def stated(fact: str, node: Node) -> tuple[str, ...]:
    """The words in which the message states a fact; empty if it does not."""
    return stated_in(fact, message_of(node))
