"""See `flawline.runtime.inspector`."""
