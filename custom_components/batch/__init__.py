"""Resumable runs over many inputs, and their output folder."""
