"""What the checks judge: the facts taken from events, and the subjects that those facts add up to."""
