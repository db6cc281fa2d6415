"""Paths, folders and manifests to cases."""
