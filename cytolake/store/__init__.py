"""What a lake keeps: its catalogue, events, pinned defaults and derived results."""
