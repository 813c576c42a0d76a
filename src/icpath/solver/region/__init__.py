"""Several constraints as one region, and the least point of a quadratic within it."""
