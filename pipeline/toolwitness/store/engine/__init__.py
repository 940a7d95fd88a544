"""Reaching ClickHouse: in this process, through the one that holds its folder, or by URL."""
