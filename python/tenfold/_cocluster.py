"""Coclustering."""

__all__: list[str] = []
