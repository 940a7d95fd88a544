"""What an agent calls to protect itself."""
