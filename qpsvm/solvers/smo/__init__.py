"""The built-in SMO, for any kernel and any number of rows."""
