"""The built-in simulator: a bicycle model and a software camera.

Imports the modules at the top of `scenarios`, `maps`, root modules, and `carla.opendrive` to read a map's file.
"""
