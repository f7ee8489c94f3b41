"""OpenDRIVE maps, for both simulators: a town's lanes as a graph, and routes along them.

Imports the modules at the top of `scenarios`, and root modules. `carla.opendrive` reads a map's text into a `Town`.
"""
