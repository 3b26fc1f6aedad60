"""The installed library, its exports, and the wheel."""
