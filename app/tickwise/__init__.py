"""American option estimates, learned from ticks."""
