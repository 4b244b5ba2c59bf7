"""The call stack of a failure."""

from __future__ import annotations

from collections.abc import Sequence

from irquery.model.graph import Node
from irquery.model.locations import Stack, find_user_frame


def failure_frames(nodes: Sequence[Node], logged: Stack) -> Stack:
    """The frames of the marked nodes, outermost first. `logged` are the frames of the error message."""
    # A node's own stack may repeat the frames of the calls around it.
    frames = tuple(reversed(dict.fromkeys(frame for node in reversed(nodes) for frame in reversed(node.frames))))
    # The log may go deeper than the marks: into a function that could not even be parsed.
    if logged and (not find_user_frame(frames) or logged[-1][:2] not in [frame[:2] for frame in frames]):
        frames = logged if find_user_frame(logged) or not frames else frames
    return frames
