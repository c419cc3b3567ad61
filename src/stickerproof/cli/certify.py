"""`stickerproof certify`."""

import sys
from dataclasses import dataclass

from cyclopts import Parameter

import stickerproof as sp
from stickerproof.cli.classify import print_answers
from stickerproof.cli.output import note, say
from stickerproof.cli.shared import Data, Defense, Json, Model, ModelOptions
from stickerproof.settings.shared import Margin


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CertifyOptions:
    defense: Defense = None
    margin: Margin = None
    as_json: Json = False


def certify(
    model: Model, data: Data, /, *, options: CertifyOptions = CertifyOptions(), loading: ModelOptions = ModelOptions()
) -> None:
    """Prove, image by image, that no patch within a box changes the answer.

    Example: stickerproof certify design/model.safetensors photos/ --json
    """
    from stickerproof.report.text import certification_summary, in_full

    result = sp.certify(loading.load(model), data, defense=options.defense, margin=options.margin)
    all_read = print_answers(result.answers, options.as_json)
    summary = certification_summary(result.guarantee, result.accuracy, result.certified_accuracy, result.face_shares)
    if result.untrusted:
        summary.append(f"Not trusted: {in_full(result.untrusted)}")
    (note if options.as_json else say)(*summary)
    if not all_read:
        sys.exit(1)
