"""Training: fit strategies, the trainer, data loading, checkpoints and validation."""
