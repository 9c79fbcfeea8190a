"""Metrics, the evaluation protocol and the benchmark."""
