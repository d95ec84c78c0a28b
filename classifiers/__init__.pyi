from .blind import LikelihoodClassifier as LikelihoodClassifier
from .features import CumulantFeatures as CumulantFeatures
from .hybrid import HybridClassifier as HybridClassifier
from .knn import CumulantKNN as CumulantKNN
from .knn import SuperCumulantKNN as SuperCumulantKNN
from .prototypes import PrototypeHead as PrototypeHead
from .recovery import SymbolRecovery as SymbolRecovery
from .synchronised import Synchronised as Synchronised
