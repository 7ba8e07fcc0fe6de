"""Live feeds. Each module here but ``dialect`` defines the ``Dialect`` of one venue."""
