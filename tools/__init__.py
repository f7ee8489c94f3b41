"""The command line, the HUD and the report."""
