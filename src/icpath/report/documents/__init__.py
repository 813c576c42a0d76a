"""What each profession signs. A document chooses among the same figures, and words them for its reader."""
