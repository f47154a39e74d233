"""One reader for each family of files. `mitostudy.imaging.slide` chooses between them."""
