"""Whatever steers or watches the road, and the model file that holds the shipped pair.

`controller` and `detector` are the interfaces. `model`, `card` and `preprocessing` describe a trained PilotNet, and
`obstacle_detector` is the network that goes with it. Imports only root modules.
"""
