"""Buses and stores. Nothing here knows any finance."""
