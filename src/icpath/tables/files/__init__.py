"""A user's file as a frame."""
