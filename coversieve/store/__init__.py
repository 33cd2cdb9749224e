"""A catalog on disk: immutable segments and the manifest that lists them."""
