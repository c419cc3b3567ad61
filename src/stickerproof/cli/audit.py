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
    from stickerproof.scanning.audit.results import PipelineAudit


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

    With a detector: stickerproof audit model.onnx data.yaml --detector yolo.onnx --defense restorer.safetensors -o out
    """
    from stickerproof.evaluation.results import Audit

    result = sp.audit(loading.load(model), data, output, **keywords(settings, threat=threat.over()))
    if isinstance(result, Audit):
        show_audit(result, output)
    else:
        show_pipeline_audit(result, output)
    if result.failures:
        raise StickerproofError("; ".join(result.failures))


def show_audit(result: Audit, output: Path) -> None:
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


def show_pipeline_audit(result: PipelineAudit, output: Path) -> None:
    from stickerproof.scanning.audit.summary import KEY, table

    show_table(table(result.pipelines))
    say("", *KEY, "")
    for line in result.verdict:
        say_wrapped(line)
    if commands := [f"  {row.command}" for row in result.pipelines if row.has_trust and row.command]:
        say("", "To scan with it:", *commands)
    say("", f"Report: {output / 'report.html'}")
