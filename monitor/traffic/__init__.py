"""What is in the car's way, how far off and how fast, and so how fast the car may go.

`path` places the detector's sightings against the lane, `tracks` follows them from frame to frame, `pace` has the
distances that braking takes, and `watch` puts those together for one car.
Imports `monitor.lane`, `controllers`, `scenarios` and root modules.
"""
