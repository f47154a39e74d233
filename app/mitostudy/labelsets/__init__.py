"""Named, frozen sets of points on cases."""
