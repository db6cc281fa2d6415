"""Metrics, agreement and paired tests."""
