"""Meshes, pictures and offline pages."""
