"""Uploads, slides, and the cases that are cut from them."""
