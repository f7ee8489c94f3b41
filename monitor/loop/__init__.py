"""Observe, decide, act: `agent` is the loop, over one of the `environments` and one of the `drivers`.

`driving` logs a single drive, and `familiarity` tries a simulator's frames on a model.
Imports `monitor.log`, the monitor itself, and the layers below.
"""
