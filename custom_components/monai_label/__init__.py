"""The MONAI Label app. It needs an environment of its own: see docs/monai-label.md."""
