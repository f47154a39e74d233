"""Annotations in and out of the platform."""
