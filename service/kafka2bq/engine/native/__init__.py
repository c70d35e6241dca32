"""The fast engine, in Cython. `transcoder.pyx` includes the other sources, so C can inline across them."""
