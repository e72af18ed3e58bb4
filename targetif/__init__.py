"""Targeting policies that fit in one English sentence."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that `lint` and `fmt` never pay for NumPy, pandas or Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
