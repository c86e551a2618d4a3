"""Getting from a file or a table to checked readings."""
