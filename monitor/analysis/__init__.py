"""What logged episodes say about the monitor: its warnings, how well they foretell failure, and where.

These are the figures behind the report and the benchmark.
Imports `safety`, `run`, `policy` and what they import.
"""
