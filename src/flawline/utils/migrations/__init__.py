"""One migration function for each stored format that has had more than one version."""
