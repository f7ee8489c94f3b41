"""Whether a simulator keeps the `Simulator` contract: `probes` are short manoeuvres, and `checks` runs them in turn.

Imports the modules at the top of `scenarios`, and root modules.
"""
