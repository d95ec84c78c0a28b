from .bound import Bound as Bound
from .engine import run_sweep as run_sweep
from .finished import SweepResult as SweepResult
