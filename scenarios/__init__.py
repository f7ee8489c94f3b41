"""What is driven, and where: scenario files, routes, weather, safe sets, the expert and the simulators.

`simulator` is the interface, `backends` opens one by name, and `runner` does what is the same on all of them.

Imports only root modules.
"""
