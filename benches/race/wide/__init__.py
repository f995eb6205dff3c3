"""Races every method over many kinds of input, and through each interface."""
