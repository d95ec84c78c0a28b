from .enrolment import enroll as enroll
from .recogniser import Recogniser as Recogniser
from .recogniser import load_shipped_model as load_shipped_model
from .recovery import SymbolRecovery as SymbolRecovery
from .signals import Signal as Signal
from .stream import classify as classify
from .stream import find_signals as find_signals
