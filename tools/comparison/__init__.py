"""The parts of tools/compare. Each uses only those above it.

commands   Running a command to its end
programs   What is compared, and how it is installed
bench      The processes of one trial
brokers    The commands that start and load each broker
trials     The kinds of measurement
rows       Which brokers meet in which trials, and the targets
launch     The namespaces that a trial runs in
report     The raw results, and the tables and charts made from them
measure    One row, run after run
cli        The command line
"""
