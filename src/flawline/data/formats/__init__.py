"""Annotation readers. Each converts one format to `Annotation`s; `loader` combines them."""
