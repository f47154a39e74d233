"""Reading a launched study: phases, washout, marks, the raters' tiles and the board."""
