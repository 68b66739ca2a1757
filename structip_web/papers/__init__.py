"""The methods and experiments of the two papers behind StructIP, built on the library."""
