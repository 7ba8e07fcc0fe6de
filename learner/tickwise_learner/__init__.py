"""Evolving ensembles of mixture-density networks."""
