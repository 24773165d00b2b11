"""The only code that parses users' files."""
