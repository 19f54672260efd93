"""What a team file may say of WebFetch and WebSearch."""

from chordal_schemas.model import Written


class WebSpec(Written):
    allow_private: bool = False
