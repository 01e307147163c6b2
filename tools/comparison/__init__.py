"""The parts of tools/compare.

To add a broker, give `servers` a class and `programs` a way to install it. To add a row, give
`rows` an entry, made from the functions in `trials`. The rows on persistence have their brokers
in `queues`, and their trials in `persistence` and `backlogs`.
"""
