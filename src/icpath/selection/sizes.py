"""The limits on a fit's size that the manual states. They bound what can be read or waited for, and are not tuned."""

MOST_NAMED_LEVELS = 64  # more names than this cannot be read as one line
MOST_LEVEL_BANDS = 8  # with the neutral one, they keep 97% of the variance of normal effects
MOST_CLASSES = 100
MOST_RULES = 500  # when max_rules is None; a move's cost grows with the square of the rules
MOST_AUTO_RULES = 40  # about a page
CROSS_VALIDATION_FOLDS = 5
PAIRED_FEATURES = 512  # whose halves are crossed in search of a pair without main effects
