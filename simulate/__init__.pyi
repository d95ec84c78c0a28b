from .frames import Frames as Frames
from .generator import generate as generate
from .link import CHANNELS as CHANNELS
from .link import Link as Link
from .modulations import MODULATIONS as MODULATIONS
from .modulations import Modulation as Modulation
from .modulations import canonical_name as canonical_name
from .modulations import constellation as constellation
