"""Judging frames, and everything that is done with the judgements.

`monitor` asks `assessor` for the `signals`, `camera_faults` about the picture, and `policy` for a warning. `loop`
drives with it, `log` writes the run that `run` reads, and `replay`, `sweeps`, `safety` and `analysis` work on runs.
Imports `controllers`, `scenarios` and root modules.
"""
