"""What a run measured, and its JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from cublas_parts.cases import Case

MODES = {"graph": "Graph", "stream": "Stream", "single": "Single launch", "lt": "cuBLASLt"}


@dataclass
class Result:
    group: str
    case: Case
    kernel: str
    ours_us: dict[str, list[float]]  # samples of one product's time, by mode
    peer_us: dict[str, list[float]]
    error: float  # in norm, relative to a float64 product
    peer_error: float
    verified: bool

    def speedup(self, mode: str = "graph") -> float:
        return median(self.peer_us[mode]) / median(self.ours_us[mode])


@dataclass
class Run:
    setup: str
    results: list[Result]

    def by_group(self) -> dict[str, list[Result]]:
        groups: dict[str, list[Result]] = {}
        for result in self.results:
            groups.setdefault(result.group, []).append(result)
        return groups

    def save(self, path: Path) -> None:
        rows = ",\n".join(json.dumps(asdict(x), separators=(",", ":")) for x in self.results)
        path.write_text(f'{{"setup":{json.dumps(self.setup)},"results":[\n{rows}\n]}}\n')

    @classmethod
    def load(cls, path: Path) -> "Run":
        saved = json.loads(path.read_text())
        rows = [Result(**row | {"case": Case(**row["case"])}) for row in saved["results"]]
        return cls(saved["setup"], rows)
