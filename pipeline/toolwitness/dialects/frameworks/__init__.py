"""What frameworks write into results and errors."""
