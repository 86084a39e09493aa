"""Sums JUnit reports into the last line of tests/run. Each argument is EXIT_STATUS:REPORT."""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree


def outcomes(report):
    """Yields the name of each test, and whether it passed, failed or was skipped."""
    if not report.is_file():
        return
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname', '')} {case.get('name')}"
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            yield name, "failed"
        else:
            yield name, "skipped" if "skipped" in marks else "passed"


def main(steps):
    counts = {"passed": 0, "failed": 0, "skipped": 0}
    for step in steps:
        status, report = step.split(":", 1)
        results = list(outcomes(Path(report)))
        if (status != "0" or not results) and all(outcome != "failed" for _, outcome in results):
            results.append((f"exit status {status} after {len(results)} tests", "failed"))
        for name, outcome in results:
            counts[outcome] += 1
            if outcome != "passed":
                print(f"{outcome.upper()} in {Path(report).parts[0]}: {name}")
    if os.environ.get("CI") == "true":
        counts["failed"] += counts["skipped"]
    elif counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
