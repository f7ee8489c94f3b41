"""What logged episodes say about the monitor: its warnings, how well they foretell failure, and where."""
