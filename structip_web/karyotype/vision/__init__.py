"""Detection, segmentation and classification of chromosomes in images."""
