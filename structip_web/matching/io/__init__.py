"""Reading the inputs of a match and writing its results."""
