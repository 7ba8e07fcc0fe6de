"""Ticks: files, simulators, live feeds and the trading clock."""
