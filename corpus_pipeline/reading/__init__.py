"""From files to batches of documents: `sources` finds them, `formats` parses, `loading` drives."""
