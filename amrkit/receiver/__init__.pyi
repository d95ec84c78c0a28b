from .signals import Signal as Signal
