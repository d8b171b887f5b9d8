"""The ways to fit a model. Each is a function from a FitTask to a TrainingState."""
