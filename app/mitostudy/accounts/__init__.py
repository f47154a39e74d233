"""People, signing in, and the gate that every route passes."""
