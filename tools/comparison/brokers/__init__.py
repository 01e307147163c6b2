"""The commands that start and load each broker."""
