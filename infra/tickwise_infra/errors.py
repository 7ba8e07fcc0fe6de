"""How a bus or a store fails."""


class InfraError(Exception):
    """A fault that waiting will not mend. The message is one line that names its cause."""


class Unavailable(InfraError):
    """A server did not answer. The same call may work later."""
