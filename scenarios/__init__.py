"""Scenario files, routes, weather, safe sets and the simulators."""
