"""Analyses of a study, and its marks as tables."""
