"""Using frames again: users' recordings and earlier runs as footage, judging it, playing a run, driving it anew.

Imports the rest of `monitor` except `sweeps`, and `controllers`, `scenarios` and root modules.
"""
