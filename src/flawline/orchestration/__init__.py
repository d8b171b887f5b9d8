"""The callers of the stage runner: DVC, Kubeflow, `compare` and `cross-validate`; promotion."""
