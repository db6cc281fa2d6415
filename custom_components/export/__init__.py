"""Bundles and networks in the forms that other tools take."""
