from .enrolment import enroll as enroll
from .pipeline import classify as classify
from .pipeline import find_signals as find_signals
from .recognise.enrolment import Enrolment as Enrolment
from .recognise.recogniser import Recogniser as Recogniser
from .recognise.recogniser import load_shipped_model as load_shipped_model
from .recovery import SymbolRecovery as SymbolRecovery
from .signals import Signal as Signal
