from stickerproof.commands.attack import attack as attack
from stickerproof.commands.audit import audit as audit
from stickerproof.commands.certify import certify as certify
from stickerproof.commands.classify import classify as classify
from stickerproof.commands.demo import demo as demo
from stickerproof.commands.deploy import defend as defend
from stickerproof.commands.deploy import export as export
from stickerproof.commands.design import design as design
from stickerproof.commands.learn import harden as harden
from stickerproof.commands.learn import train as train
from stickerproof.commands.reproduce import reproduce as reproduce
from stickerproof.errors import StickerproofError as StickerproofError
from stickerproof.errors import UsageError as UsageError
from stickerproof.models.classifier import Classifier as Classifier
from stickerproof.models.classifier import Defended as Defended
from stickerproof.models.classifier import Preprocessed as Preprocessed
from stickerproof.scene.threat import Threat as Threat
from stickerproof.store.formats import save as save
from stickerproof.store.models import load as load

__version__: str
