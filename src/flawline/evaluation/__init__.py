"""Metrics, confidence intervals, threshold selection, the readiness decision and the gate."""
