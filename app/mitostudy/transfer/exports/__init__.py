"""Marks, label sets and datasets, as files to take away."""
