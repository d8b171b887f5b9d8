"""The schemas of `params.yaml` and `cluster.yaml`, their files, and the recipes."""
