"""Mitostudy: blinded multi-rater annotation studies in pathology."""
