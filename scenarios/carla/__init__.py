"""CARLA behind the `Simulator` interface, and OpenDRIVE maps read with CARLA's client.

Only a child process imports `carla`, under an interpreter that has it. `worker` and all that it imports run there, so
they use nothing but the standard library and `carla`, and keep to Python 3.10, the last with a wheel of 0.9.15.

Imports the modules at the top of `scenarios`, `maps`, and root modules.
"""
