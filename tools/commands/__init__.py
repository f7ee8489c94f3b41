"""One module a command. Each only declares its options, and hands them to the call of its name in `tools.library`.

Imports typer and light modules of `tools` alone, so that `--help` stays quick.
"""
