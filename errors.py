"""The errors that users meet. The command line prints them as one message, without a traceback."""


class SteerwatchError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""


class SimulatorError(SteerwatchError):
    """The simulator failed. The episode says nothing about the controller and may be driven again."""
