"""What a dump describes: stages, graphs, nodes, types, values and source locations."""
