"""The sample study: synthetic tissue, simulated raters, and the seeding of both."""
