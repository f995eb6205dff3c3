"""One file for each family of methods. The race finds them by itself."""
