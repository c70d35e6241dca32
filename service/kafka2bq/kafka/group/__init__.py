"""Consumer groups: their coordinator, their offsets and our membership."""
