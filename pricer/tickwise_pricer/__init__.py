"""Contracts, path models and least-squares Monte Carlo."""
