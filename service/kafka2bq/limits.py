"""What BigQuery can hold, and what one record may cost. Both engines keep to these numbers."""

from typing import NamedTuple


class Digits(NamedTuple):
    whole: int
    fraction: int


MAX_COLUMNS = 10_000
MAX_RECORD_LEVELS = 15
MAX_NAME_LENGTH = 300
MAX_DESCRIPTION_LENGTH = 1024
MAX_INSERT_ID_LENGTH = 128
NUMERIC_DIGITS = {"NUMERIC": Digits(29, 9), "BIGNUMERIC": Digits(38, 38)}
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31, in days since 1970
STREAMS_PER_SECOND = 32  # that we create. Above 40, Google takes up to 25 s for each.

MAX_ROW_BYTES = 10_000_000  # leaves room for the rest of a 10 MiB request
MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_ITEMS = 1_000_000  # in all the arrays and maps of a message
MAX_SCHEMA_DEPTH = 128  # planning and fastavro recurse over a schema, on Python's short stack
MAX_RULED_FIELDS = (
    100_000  # that column rules visit. They visit a record once for each way that they differ in it.
)
MAX_DEPTH = 250  # only a recursive schema gets near it
MAX_DECIMAL_PRECISION = 1000  # the most that PostgreSQL lets a column declare
MAX_DECIMAL_SCALE = 1000  # either way, and likewise
MAX_DECIMAL_BYTES = 512

# Nulls and empty records take no bytes, so a message's length does not bound their number.
# It may hold one for each of its bytes, and this many more.
SPARE_EMPTY_VALUES = 4096

# For a JSON Schema or a Protobuf schema, with all that it refers to.
MAX_SCHEMA_BYTES = 4 * 1024 * 1024
MAX_SCHEMA_FILES = 500
MAX_JSON_SCHEMA_PARTS = 50_000  # counting what a $ref names once for each way to it
MAX_COMPILE_SECONDS = 10

MAX_JSON_DEPTH = 200
MAX_JSON_VALUES = 1_000_000  # in a message, counting each key as one
MAX_NUMBER_LENGTH = 400  # of one that is to be read from its digits
MAX_ENVELOPE_SCHEMA_BYTES = 256 * 1024
# Past these, keys of JSON get no column. They count all that a table or a RECORD has, however it came.
MAX_INFERRED_COLUMNS = 1000
MAX_INFERRED_FIELDS = 150
# The records from which the types of new columns are chosen end at either of these.
SURVEY_RECORDS = 256
SURVEY_BYTES = 256 * 1024

MAX_PROTOBUF_DEPTH = 100  # messages inside the outermost, as in Google's parsers
MAX_PROTOBUF_VALUES = 1_000_000  # on the wire of one message, counting each item of a packed list

# Past any of these, a partition blocks. They count bytes after decompression.
MAX_BATCH_BYTES = 1024 * 1024 * 1024
MAX_RECORD_BYTES = 64 * 1024 * 1024
MAX_SNAPPY_BLOCK_BYTES = 128 * 1024 * 1024  # librdkafka makes one block of a batch, and it opens only whole

# Under {record}. Each table has requests of its own, and an engine notes a row's table in one byte.
MAX_TABLES_PER_TOPIC = 100

PIECE_BYTES = 1024 * 1024  # A larger batch is decompressed in pieces.

# One call of `Encoder.encode` returns at any of these, so that the event loop gets its turn.
STEP_BYTES = 4 * 1024 * 1024  # of rows with their records, or of batches that are read
STEP_INVALID_RECORDS = 128
SLOW_STEP_BYTES = 48 * 1024  # for what goes through Python: fastavro's rows, and invalid records
