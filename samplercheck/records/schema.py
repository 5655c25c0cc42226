"""The schema version of stored records."""

SCHEMA_VERSION = 1
