"""A study: its protocol, its cases and its members."""
