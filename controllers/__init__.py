"""Preprocessing, PilotNet, its posteriors and the model file."""
