"""`gpukern bug-report`"""

import json
import subprocess
import sys

import numpy as np

import gpukern


def report_of(folder, *flags):
    command = [sys.executable, "-m", "gpukern", "bug-report", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, json.loads((folder / "gpukern-report.json").read_text())


def test_it_holds_versions_a_check_and_a_peers_time(tmp_path):
    code, report = report_of(tmp_path, "--backend", "cpu")
    assert (code, report["gpukern"], report["packages"]["numpy"]) == (
        0,
        gpukern.__version__,
        np.__version__,
    )
    info, check, *_, beside_peer = (step["run"] for step in report["steps"])
    assert len(info["backends"]) == 5
    assert "pass" in {row["status"] for row in check["checks"]}
    assert beside_peer["measurements"][0]["peer"]["seconds"] > 0


def test_it_says_why_a_backend_is_missing(tmp_path):
    missing = next(each for each in gpukern.backends() if not each.available)
    code, report = report_of(tmp_path, "--backend", missing.name)
    assert code == 1
    assert report["build"][missing.name]
    assert " ".join(missing.reason.split()) in " ".join(report["steps"][1]["output"].split())
