"""Make a model of a user's own network: open it, check that it follows the expert, fit a posterior, and calibrate.

Imports `training.calibration`, `training.data`, `monitor`, `controllers`, `scenarios` and root modules.
"""
