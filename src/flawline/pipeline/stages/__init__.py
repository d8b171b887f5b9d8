"""The eight stages. Each is one function, with the arguments that `graph.Stage` describes."""
