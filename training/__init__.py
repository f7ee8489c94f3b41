"""Recordings, data collection, fitting the posteriors and calibration."""
