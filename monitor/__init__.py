"""Uncertainty measures, the warning policy, the agent loop, the run log, statistics and sweeps."""
