"""The text of MPS and LP files. ``problems`` imports this package, which so never imports it."""
