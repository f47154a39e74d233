"""Tables and annotation formats, in and out. No database and no web."""
