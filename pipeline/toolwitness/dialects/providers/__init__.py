"""What each provider refuses, and how it says so."""
