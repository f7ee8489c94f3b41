"""Find the cheapest robust set: `anytime` lowers its cost while minimum `hitting_sets` raise a bound on it.

`explanation` is what one search gives, and `ensemble` what those of many posterior samples say together.
Imports `explain.verify` and `explain.networks`.
"""
