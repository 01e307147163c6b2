"""The raw results, and the tables and charts that are made from them."""
