"""CSV and TSV: `header` finds the dialect and the columns, and `rows` then reads the records."""
