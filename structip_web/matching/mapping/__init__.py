"""Application of a transform to a file that lies on one of its images. See docs/applying.md."""
