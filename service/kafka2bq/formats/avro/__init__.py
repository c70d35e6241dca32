"""Avro's schemas and its single-object encoding."""
