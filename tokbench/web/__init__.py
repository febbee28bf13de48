"""The playground. Only `server` may be imported without the `web` extra."""
