"""The page of ``icpath edit``, and the server behind it."""
