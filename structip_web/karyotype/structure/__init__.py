"""Detection of structural abnormalities from the band mapper's evidence, in one cell and over a case."""
