"""Sampling patterns and simulated sensors."""
