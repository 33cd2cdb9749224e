"""The most that one request may ask for, and that all together may hold."""

BODY_BYTES = 16 << 20
BODY_SECONDS = 60
JSON_VALUES = 2_500_000
JSON_CONTAINERS = 250_000
FRAMES = 200_000
ID_LENGTH = 4096
BATCH_QUERIES = 256
REPLY_IDS = 2_000_000
MATCH_BATCH_BYTES = 64 << 20
CHROMA_IDS = 100_000
CHROMA_BYTES = 256 << 20
AUDIO_BYTES = 512 << 20
AUDIO_SECONDS = 3 * 3600
TRANSCRIBED_SECONDS = 20 * 60
UPLOAD_SECONDS = 600
IDLE_SECONDS = 75
"""Longer than clients and proxies keep a connection, so that none is closed as it is reused."""
SHUTDOWN_SECONDS = 50

SMALL_BODY_BYTES = 256 << 10
"""A body up to this size is always taken or sent. Larger ones draw on the totals below."""
HELD_REPLY_BYTES = 512 << 20
HELD_BODY_BYTES = 64 << 20
HELD_AUDIO_BYTES = 1 << 30
