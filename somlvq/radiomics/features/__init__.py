"""The feature classes. They see arrays, indexed z, y, x."""
