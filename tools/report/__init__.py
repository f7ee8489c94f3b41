"""The report: a small application, in `app`, as one file or served on loopback.

`findings` reads the runs. `overview`, `places`, `log` and `episodes` make what the page asks for. `page`
embeds those, `server` gives them on demand, and `figures` draws for papers.
Imports `monitor`, `explain` and the texts of `tools`.
"""
