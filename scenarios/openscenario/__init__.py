"""OpenSCENARIO 1 files as scenarios with a story.

`document` reads the XML, its parameters and catalogs, and refuses what nothing took. `entities`, `positions`,
`environment`, `actions` and `conditions` each take their part, on the map in `roads`, and `reading` puts them together.
Imports the rest of `scenarios`, and root modules.
"""
