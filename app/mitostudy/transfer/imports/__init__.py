"""Marks from other tools."""
