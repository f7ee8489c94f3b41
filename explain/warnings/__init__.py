"""Why a logged warning rose, in terms of the signal that raised it.

`sightings` and `lanes` pose what is to be proved, within a band from `bands`; `sides` says how the posterior splits;
`counterfactual` finds what clears the warning; `explainer` puts those together.
Imports the rest of `explain`, `monitor`, `scenarios`, `controllers` and root modules.
"""
