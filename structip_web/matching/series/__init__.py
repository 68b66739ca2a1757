"""Registration of serial sections into one reference frame. See docs/collections.md."""
