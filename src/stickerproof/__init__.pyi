from .commands.attack import attack as attack
from .commands.audit import audit as audit
from .commands.certify import certify as certify
from .commands.classify import classify as classify
from .commands.defend import defend as defend
from .commands.demo import demo as demo
from .commands.design import design as design
from .commands.export import export as export
from .commands.harden import harden as harden
from .commands.reproduce import reproduce as reproduce
from .commands.scan import IncompleteScan as IncompleteScan
from .commands.scan import scan as scan
from .commands.train import train as train
from .errors import StickerproofError as StickerproofError
from .errors import UsageError as UsageError
from .models.classifier import Classifier as Classifier
from .models.classifier import Defended as Defended
from .models.classifier import Preprocessed as Preprocessed
from .models.decision import Decision as Decision
from .scanning.signs import Sign as Sign
from .scene.threat import Threat as Threat
from .store.formats import save as save
from .store.models import load as load

__version__: str
