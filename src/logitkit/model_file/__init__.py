"""The model file: its schema, writing, reading, and a migration for each older format."""
