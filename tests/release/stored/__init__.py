"""What users have stored. Each function has the installed code write something, and returns it as JSON."""

from tests.release.stored import dead_letters, metadata, result_file, tables

STORED = {
    "dead-letters": dead_letters.write,
    "intent": metadata.write_intent,
    "result-file": result_file.write,
    "tables": tables.write,
    "truncation": metadata.write_truncation,
}
