"""Print the tables of docs/reproduction.md from saved results: ``claims.py out/*-full*.json``."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from multiagentic.reproduce import PAPERS


def row(*cells: object) -> str:
    return "| " + " | ".join(re.sub(r"([|*_<\[])", r"\\\1", str(cell)) for cell in cells) + " |"


def summary(results: dict[str, Any]) -> list[str]:
    lines = ["| Job | Claims | Reproduced | Differ |", "|---|--:|--:|--:|"]
    verdicts = {job: [c["verdict"] for c in one["claims"]] for job, one in results.items()}
    for job, found in (verdicts | {"all": [v for one in verdicts.values() for v in one]}).items():
        lines.append(row(job, len(found), found.count("reproduced"), found.count("differs")))
    return lines


def section(job: str, result: dict[str, Any]) -> list[str]:
    topic, paper = PAPERS[job]
    sentences = (s for claim in result["claims"] for s in re.split(r"(?<=\.) ", claim["note"]))
    substitutes = dict.fromkeys(
        re.sub(";.*", ".", s) for s in sentences if re.search("substitute|stands? in", s)
    )
    about = " ".join([f"`{job}`: {paper}.", *substitutes, *result["notes"]])
    lines = ["", f"## {topic}", "", about, ""]
    lines += ["| Claim | Published | Measured | Verdict |", "|---|---|---|---|"]
    for claim in result["claims"]:
        cause = f": {claim['note']}" * (claim["verdict"] == "differs")
        title = f"{claim['statement']} ({claim['source']})"
        lines.append(row(title, claim["published"], claim["measured"], claim["verdict"] + cause))
    return lines


if __name__ == "__main__":
    saved = {one["job"]: one for one in (json.loads(Path(p).read_bytes()) for p in sys.argv[1:])}
    ordered = {job: saved[job] for job in PAPERS if job in saved}
    print(*summary(ordered), sep="\n")
    for job, result in ordered.items():
        print(*section(job, result), sep="\n")
