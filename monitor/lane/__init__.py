"""Where the car is in its lane and where it will be, from the network's readings, the speedometer and its own controls.

`tracker` remembers those, `forecast` drives them into the future, and `motion` is the model of a car that both use.
Imports `controllers`, `scenarios` and root modules, and nothing else of `monitor`.
"""
