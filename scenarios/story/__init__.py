"""Actors that react to the car: a `script` of events, `triggers` that start them, each actor's `motion`, and the
`director` that plays one episode of it.

Imports `geometry`, `route`, `weather` and root modules.
"""
