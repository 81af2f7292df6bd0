"""The only code that sequences I/O."""
