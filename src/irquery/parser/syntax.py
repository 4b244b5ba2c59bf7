"""The markers by which the scanner finds where things start and end.

They only delimit text. What the text means is decided by the grammars, and tests/test_shortcuts.py
checks that the two agree.
"""

from __future__ import annotations

import re

# ---- Nodes

IR_NODE = rb"(?:%\d+\([^\n]*?\) = |[Rr]eturn\()"
DAT_RETURN = rb"Primitive(?:Py)?::[Rr]eturn\b"
DAT_NODE = rb"(?:%\d+ [:=] |" + DAT_RETURN + rb")"
NODE = {
    "ir": rb"[ \t]*(?:" + IR_NODE + rb"|" + DAT_RETURN + rb")",  # 2.0.0-alpha has .dat returns in IR blocks.
    "dat": rb"[ \t]*" + DAT_NODE,
}
NODE_ID = rb"%\d+"
CONSTANT = rb"  (?:\[ValueNode\]\d+|[^\s%(=]+)\("
"""Back-end files of 1.3 list constants among the nodes: `[ValueNode]31(Tensor(...))`."""
LOOKS_LIKE_CALL = rb"[^\n]*(?:%(?:\d|para)|\) = |= [^\s(]+\()"
DAT_SCOPE = b" #scope:"
CAPTURED_OWNER = rb"\$\(@?([^()]*)\):"
"""Marks a captured node that is printed again."""
FIRST_GROUP = rb"\)(?= (?:\w+_attrs: \{|\{(?:instance name|[^\s{}]+): |\{\})| ?\{ ?(?:in_)?strategy: )"
"""The end of a call that attribute groups follow."""
NEXT_GROUP = rb"\}(?= \w+_attrs: \{| ?\{)"

REGULAR_RECORD = {
    "ir": re.compile(
        rb"  (?:%\d+\(|[Rr]eturn\().*(\n)      : \(.*\)\n(?:      (?:[# ].*|: .*\))\n)*(?=  %\d+\(|  [Rr]eturn\(|\}\n)"
    ),
    "dat": re.compile(
        rb"    (?:%\d+ [:=] |Primitive).* #scope: .*(\n)(?:(?:      #|#(?![- ])).*\n)*(?=    %\d+ [:=] |    Prim|\}\n)"
    ),
}
"""A whole record in which no line is broken. The group is the end of its first line."""

# The plainest IR records have only type lines and comments under them. The scanner jumps over these.
PLAIN_START = re.compile(rb"  (?:%\d+|Return)\(.*(\n)      : \(")
NEXT_PLAIN_START = b"\n  %"
PLAIN_FIRST_NODE = b"  %0("
PLAIN_RETURN = b"\n  Return("
PLAIN_END_OF_BLOCK = b"\n}\n"
PLAIN_TYPE_LINE = b"\n      : "
PLAIN_COMMENT = b"\n      #"

# ---- The lines under a node

TYPE_LINE = rb"(?: ?\{[^\n]*\})?[ \t]*: ?\("
BEFORE_OUTPUT_TYPE = b") -> ("
REF_KEY = rb"ref_key=([^,>]*)"
VIEW_OUTPUT = b", is_view_output"
COMMENT_LINE = rb"[ \t]*(?:#(?!-+> | [Oo]rder:| \[No\.)|\[shadow\])"
OMISSION = rb"[ \t]+\.{3,}$"
"""Dots in an edited listing."""
BREAKABLE_LINE = TYPE_LINE + rb"|[ \t]*# ?[A-Za-z_ ]+: \("
"""A line whose text stands in parentheses. Tensors in `sequence_nodes`, and summary tags, can break it."""
ANNOTATION_INDENT = rb"      "

# ---- Blocks, and the text between them

FAILURE_ARROW = rb"#-+> (\d{1,9})\s*$"
HAS_FAILURE_ARROW = rb"\n#-+> \d"
BLOCK_STARTS = (b"subgraph @", b"subgraph attr:", b"funcgraph fg_")
END_OF_DAT_HEADING = rb"\n[ \t]*\) \{"
END_OF_BLOCK_OR_GAP = rb"[ \t]*(?:\}|\.*|-*)[ \t]*$|#-+> "
LANDMARK = rb"(?:%s)" % b"|".join(
    [
        rb"(?P<order># [Oo]rder:)|(?P<symbols>symbol engine details:)|(?P<arrow>#-+> \d)",
        rb"(?P<log># The following shows the last analyze fail)",
        rb"[ \t]*(?:(?P<ir>subgraph @)|(?P<dat>funcgraph fg_)|(?P<loose_ir>" + IR_NODE + rb")",
        rb"(?P<loose_dat>(?=" + DAT_NODE + rb").*(?:\w::\w| #scope:|    #\()))",
    ]
)
NO_LANDMARK = rb"(?!%para|# [IP]|subgraph [ai])"
"""Rules out the commonest lines between blocks at once, before every kind of landmark is tried."""
PLAIN_GAP = (
    rb"(?:# Order:\n(?:# +\d+: .*\n){0,64}\n+)?"
    rb"(\n*subgraph attr:\n(?:(?:\w+: |subgraph instance: |# [IP]).*\n)*)(subgraph @.*\n)"
)
"""All that usually stands between two blocks: a short order list, the next graph's attributes, and its heading."""
END_OF_LIST = rb"\n(?=subgraph [@afis]|indirect: |switch_\w*input: |symbol engine d|funcgraph |#(?! +\d+: ))"
END_OF_LOG = rb"\n(?=# ={20,}\s+# The following shows the IR)|^BUG: .*\n\s*\n(?=subgraph attr:)"
"""Where MindSpore fails to print the header of an analyze_fail file, a `BUG:` line stands before the graphs."""
HEADER_LINE = rb"^(?:%para\d|# Parameters: ).*(?:\n(?![%#\n]|subgraph |Node counting|[ \t\r]*$).*)*|[^\s].*"
"""One line outside the blocks. A line that lists types goes on until something else starts."""
HEADER_PARAMETER = rb"%para\d+(?:_| = (?!@))"
PARAMETER_TYPES = b"# Parameters: "

OF_ONE_PROCESS = rb"0x[0-9a-f]{12,}|_ID\d{12,}|\ncompile_phase: .*"
"""What differs between two processes that compile one program: addresses, also in names, and the time."""

# ---- Variants of the whole file

OLD_HEADER = b"#IR entry"
OLD_BACK_END_HEADER = OLD_HEADER + rb" +: @kernel_graph"
BACK_END_HEADER = rb"\s*# ?IR entry *: @kernel_graph"
ENTRY_NAME = rb"entry *: @(\S+)\s"
TOP_DOWN_HEADER = rb"[^\n]*\n# ?Total subgraph ?: "
LOWER_CASE_RETURN = rb"\n  return\("  # Up to 1.1.0.
NAMED_FIRST_PARAMETER = rb"%para1_"  # From 1.1.
GRAPH_ATTRIBUTES = rb"\nsubgraph (?:attr|flag):"
CANONICAL_MARK = rb"\n# irquery canonical text, version (\d{1,9})"
COPY_MARK = "# irquery copy, as MindSpore printed it"
OWN_MARK = rb"\n# irquery (?:canonical text|copy), "
"""It is in the head of each graph file that irquery wrote."""

_QUOTED = rb'(?s)(?:(?<=[(\[{=])|(?<=[,:] ))".*?(?:("(?=, |[)\]}]))|\Z)'


def is_balanced(text: bytes) -> bool:
    """Whether every bracket that opens in the text also closes. Quoted text is ignored, but must be closed."""
    if not all(found[1] for found in re.finditer(_QUOTED, text)):
        return False
    unquoted = re.sub(_QUOTED, b"", text)
    return unquoted.count(b"(") <= unquoted.count(b")") and unquoted.count(b"{") <= unquoted.count(b"}")
