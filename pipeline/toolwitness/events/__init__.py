"""What agents report, and the record that keeps each original."""
