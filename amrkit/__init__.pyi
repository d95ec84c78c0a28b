from .datasets import read_dataset as read_dataset
from .datasets import write_dataset as write_dataset
from .methods import METHODS as METHODS
from .methods import make_method as make_method
from .modelfile import load as load
from .modelfile import save as save
from .receiver import classify as classify
from .receiver import enroll as enroll
