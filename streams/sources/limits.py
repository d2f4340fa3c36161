"""How much input is too much. Each limit lies well above real use."""

POST_CHARACTERS = 100_000
NAME_CHARACTERS = 1_000  # An id, author, community, platform, language or time.
RECORD_CHARACTERS = 16_000_000  # A line, a table's row or one JSON value.
SKIPPED_CHARACTERS = 100_000_000  # How far to look for the end of a line that is too long.
COLUMNS = 2_000  # How many of a record's columns are looked at.
UNPACKED_RATIO = 500
SHEET_CELLS = 20_000_000  # Up to the last one in use. Empty ones take memory too.
WORKBOOK_BYTES = 1_000_000_000  # Unpacked. A sheet is the one thing that is read whole.
