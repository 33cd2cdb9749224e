"""The HTTP service. It only reads: the indexer writes, and the service follows each commit."""
