"""Training of the band mapper on normal chromosomes, and on rearrangements that are spliced from them."""
