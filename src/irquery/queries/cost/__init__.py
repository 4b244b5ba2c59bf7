"""Where the work goes: FLOPs, memory and time, summed by a key."""
