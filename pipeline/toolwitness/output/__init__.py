"""What the commands and the pytest plugin print and write."""
