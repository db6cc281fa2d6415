"""Networks, transforms, measurements and reports behind the retina bundles."""

__version__ = "0.1.0"
