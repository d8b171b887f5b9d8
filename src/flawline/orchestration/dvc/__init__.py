"""The DVC workspace and its `dvc.yaml`."""
