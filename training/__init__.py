"""From drives to a calibrated model. `pipeline` is the whole way.

`data` collects and loads, `pilotnet` and `detector` train the two networks, `fit_posterior` infers the head, and
`calibration` sets the thresholds. Imports `monitor` and what is below it, never `explain`.
"""
