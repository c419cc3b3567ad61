"""`stickerproof certify`."""

import sys

import stickerproof as sp
from stickerproof.cli.classify import print_answers
from stickerproof.cli.output import note, say
from stickerproof.cli.shared import Data, Defense, Json, Model, ModelOptions
from stickerproof.settings.shared import Margin


def certify(
    model: Model,
    data: Data,
    /,
    *,
    defense: Defense = None,
    margin: Margin = None,
    as_json: Json = False,
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Prove, image by image, that no patch within a box changes the answer.

    Example: stickerproof certify design/model.safetensors photos/ --json
    """
    from stickerproof.report.text import certification_summary

    result = sp.certify(loading.load(model), data, defense=defense, margin=margin)
    all_read = print_answers(result.answers, as_json)
    summary = certification_summary(result.guarantee, result.accuracy, result.certified_accuracy, result.face_shares)
    (note if as_json else say)(*summary)
    if not all_read:
        sys.exit(1)
