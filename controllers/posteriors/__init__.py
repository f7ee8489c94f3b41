"""Distributions over the weights of PilotNet's head (section 2.3.4): a file for each, behind `posterior`.

`mixture` joins several into a posterior over whole networks, and `sampling` has their compiled loops.
Imports `controllers.nn` and root modules.
"""
