"""Training PilotNet to steer, with interval bounds in its loss.

Imports `training.data` and the modules of `training` that both networks share.
"""
