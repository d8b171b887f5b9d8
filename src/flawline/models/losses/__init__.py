"""The losses, assigners and matchers from which the heads build their training losses."""
