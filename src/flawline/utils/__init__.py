"""Errors, files, S3, thread pools, terminal output and the versions of stored formats."""
