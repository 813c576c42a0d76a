"""What each feature shows by itself: whether it may enter, what its terms cost, and how hard they are shrunk."""
