"""python -m benchmarks.longer_attack DEFENSE OUTPUT: audit LISA-CNN, with five times the effort in the aimed attacks.

`audit --effort 5` would lengthen the unaware attack too, and so change the stickers that the aimed ones start from.
"""

import sys
from dataclasses import replace
from pathlib import Path

import stickerproof as sp
from benchmarks.inputs import LISA, MODELS
from stickerproof.commands.audit import RESULTS, PreparedAudit
from stickerproof.evaluation.auditor import Auditor
from stickerproof.evaluation.results import as_json
from stickerproof.files import write_json
from stickerproof.jobs.runner import Jobs
from stickerproof.settings.audit import AuditSettings


def main(defense: str, output: str) -> None:
    model = sp.load(MODELS[32].architecture, weights=MODELS[32].weights)
    audit = PreparedAudit(model, LISA, AuditSettings(defenses=[defense], effort=5))
    auditor = Auditor(model, model, audit.data, audit.settings, Jobs(Path(output, "jobs")))
    auditor.attacker = replace(auditor.attacker, effort=1.0)
    result = auditor.run(audit.audited.defenses, None, audit.own, [])
    write_json(Path(output, RESULTS), as_json("audit", result))


if __name__ == "__main__":
    main(*sys.argv[1:])
