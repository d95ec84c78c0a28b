from .datasets import read_dataset as read_dataset
from .datasets import write_dataset as write_dataset
from .models.file import load as load
from .models.file import save as save
from .models.methods import METHODS as METHODS
from .models.methods import make_method as make_method
from .receiver import classify as classify
from .receiver import enroll as enroll
