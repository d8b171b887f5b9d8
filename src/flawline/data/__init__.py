"""Annotation readers, ingest, and the packed data set that the stages share."""
