"""python -m benchmarks [SECTION]...: measure, print each table, and write it into the docs."""

import sys

from benchmarks import baselines, features, jobs, memory, tables
from benchmarks.contest import commands
from benchmarks.inputs import CLASSES, WORK

# In the order of running: later ones use the files that the first write.
SECTIONS = {
    "machine": tables.machine,
    "commands": jobs.others,
    "defences": baselines.defences,
    "deployment": baselines.deployment,
    "exports": baselines.exports,
    "attacks": baselines.attacks,
    "limits": baselines.limits,
    "memory": memory.audits,
    "api": features.api,
    "cli": features.cli,
    "harden": jobs.hardening,
    "jobs": jobs.defaults,
    "large": jobs.large_model,
}
ONLY_IF_NAMED = {"harden", "jobs", "large"}


def main(sections: list[str]) -> None:
    if not CLASSES.exists():
        sys.exit("the benchmarks need real data: set STICKERPROOF_REAL_DATA (see CONTRIBUTING.md)")
    if unknown := set(sections) - SECTIONS.keys():
        sys.exit(f"unknown section {', '.join(unknown)}; choose from: {', '.join(SECTIONS)}")
    WORK.mkdir(exist_ok=True)
    commands([["benchmarks.prepare"]], 1)
    sections = sections or [name for name in SECTIONS if name not in ONLY_IF_NAMED]
    if set(sections) & ONLY_IF_NAMED:  # their audits need full restorers, not the brief one of `make_missing`
        sections = list(dict.fromkeys(["harden", *sections]))
    if set(sections) - ONLY_IF_NAMED:
        jobs.make_missing()
    for section in sections:
        rows = []
        for row in SECTIONS[section]():
            print(" | ".join(row), flush=True)
            rows.append(row)
        tables.publish(section, tables.markdown(rows))


if __name__ == "__main__":
    main(sys.argv[1:])
