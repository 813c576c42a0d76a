import subprocess
import sys
from types import SimpleNamespace

import pytest
import samples

import icpath


@pytest.fixture(scope="module")
def loans():
    """The example's rows, and a model that leaves the income out and is at its budget."""
    rows = icpath.read_table(samples.EXAMPLES / "loans.csv")
    options = {"special_values": {"months_since_arrears": [-1]}, "directions": {"debt_ratio": "increasing"}}
    model = icpath.ICPRuleClassifier(pos_label="bad", max_rules=9, **options).fit(rows.drop("income"), "outcome").model_
    return SimpleNamespace(path=samples.EXAMPLES / "loans.csv", rows=rows, model=model)


@pytest.fixture
def serve(tmp_path):
    """Start ``icpath edit`` in the test's folder."""
    started = []

    def start(*arguments):
        line = [sys.executable, "-m", "icpath", "edit", *map(str, arguments), "--no-browser"]
        process = subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        started.append(process)
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        return SimpleNamespace(address=address, process=process)

    yield start
    for process in started:
        process.kill()
        assert "Traceback" not in process.communicate()[1]
