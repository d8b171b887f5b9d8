"""The data types that packages exchange: boxes, samples, targets, predictions and records."""
