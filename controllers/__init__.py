"""Whatever steers or watches the road, and the model file that holds the shipped pair.

`controller` and `detector` are the interfaces. `model`, `member`, `card`, `preprocessing` and `lane` describe
trained PilotNets, and `obstacle_detector` is the network that goes with them.
Imports only root modules.
"""
