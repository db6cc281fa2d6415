"""Data, engines and handlers that the bundles' configs put together."""
