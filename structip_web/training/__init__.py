"""Training and evaluation of the karyotyping models. No other package imports torch."""
