"""Detection of images that show the same physical surface."""
