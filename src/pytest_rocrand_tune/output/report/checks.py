"""One config's validation, as a table of checks by cases."""

from collections import Counter

from ...model.result import Check, Validation

_VERDICTS = {"fail": "failed", "known": "known findings", "pass": "passed"}


class CheckTable:
    def __init__(self, validation: Validation) -> None:
        self.config = validation["config"]
        self.cases = list(validation["cases"])
        self.rows: dict[str, dict[str, list[Check]]] = {}
        self.findings: list[tuple[str, Check]] = []
        counts: Counter[str] = Counter()
        for case, checks in validation["cases"].items():
            for check in checks:
                self.rows.setdefault(check["name"], {}).setdefault(case, []).append(check)
                counts[check["verdict"]] += 1
                if check["verdict"] != "pass":
                    self.findings.append((case, check))
        self.tally = ", ".join(f"{word}: {counts[x]}" for x, word in _VERDICTS.items() if counts[x])
