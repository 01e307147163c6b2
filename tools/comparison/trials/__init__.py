"""The kinds of measurement. Each is made for one contender, and gives its figures when run."""
