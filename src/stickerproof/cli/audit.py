"""`stickerproof audit`."""

from pathlib import Path
from typing import TYPE_CHECKING

import stickerproof as sp
from stickerproof.cli.output import say, say_wrapped, show_table
from stickerproof.cli.shared import Data, Folder, Model, ModelOptions, ThreatOptions, keywords
from stickerproof.errors import StickerproofError
from stickerproof.settings.audit import AuditSettings

if TYPE_CHECKING:
    from stickerproof.evaluation.results import Audit


def audit(
    model: Model,
    data: Data,
    /,
    *,
    output: Folder,
    settings: AuditSettings = AuditSettings(),
    threat: ThreatOptions = ThreatOptions(),
    loading: ModelOptions = ModelOptions(),
) -> None:
    """Attack a model, try defences, and write a report.

    Example: stickerproof audit model.onnx photos/ -o out
    """
    result = sp.audit(loading.load(model), data, output, **keywords(settings, threat=threat.over()))
    show_audit(result, output)
    if result.failures:
        raise StickerproofError("; ".join(result.failures))


def show_audit(result: "Audit", output: Path) -> None:
    from stickerproof.report.text import AUDIT_KEY, audit_table, changes_table

    say_wrapped(result.verdict.exposure)
    say("")
    show_table(audit_table(result))
    say("", *AUDIT_KEY, "")
    if result.changes:
        say_wrapped(result.changes.summary)
        show_table(changes_table(result.changes))
        say("")
    say_wrapped(result.verdict.advice)
    say(*(f"  {row.command}" for row in result.defenses if row.name == result.verdict.recommended and row.command))
    say("", f"Report: {output / 'report.html'}")
