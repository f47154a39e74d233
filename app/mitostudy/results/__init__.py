"""Analyses of a study."""
