"""What `chordal workers` prints."""

from chordal_schemas.model import Record


class QueueLoad(Record):
    pass
