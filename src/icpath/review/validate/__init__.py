"""The whole procedure, repeated on resamples, later periods and other sites."""
