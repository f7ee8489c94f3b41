"""Training the obstacle detector on hazards that are painted into ordinary frames.

Imports `training.data` and the modules of `training` that both networks share.
"""
