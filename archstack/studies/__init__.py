"""Scaling studies: their definitions, how they are run, and their results."""
