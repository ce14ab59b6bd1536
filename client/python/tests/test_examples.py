import bz2
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from servers import ROOT, WHEEL_ENV

LOG = (ROOT / "samples/logs/app.jsonl").read_bytes()


def run(*command, **options):
    done = subprocess.run(command, text=True, capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def example(name, *arguments, **options):
    return run(sys.executable, "-Werror", ROOT / "examples" / name, *arguments, **options)


def snippets(page):
    found = re.findall(
        r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )
    assert found
    return found


@pytest.mark.skipif(not WHEEL_ENV, reason="MIRAGE_WHEEL_ENV names no environment with the wheel")
def test_the_readme_runs_on_the_wheel_alone(tmp_path):
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    programs = f"{WHEEL_ENV}/bin"
    alone = {"cwd": tmp_path, "env": {"MIRAGE_HOME": os.environ["MIRAGE_HOME"], "PATH": programs}}
    said = [run("python", "-c", code, **alone) for code in snippets("README.md")]
    assert said[0].split()[0] == str(LOG.count(b"ERROR"))
    assert run("mirage", "run", "echo launched", **alone) == "launched\n"
    assert run("python", "-m", "mirage_sdk", "run", "echo too", **alone) == "too\n"


def test_triage(bucket):
    bucket["a.jsonl"] = bucket["old/b.jsonl"] = LOG
    lines = [json.loads(line) for line in LOG.splitlines()]
    counts = Counter(line["service"] for line in lines if line["level"] == "ERROR")
    report = example("triage_logs.py", bucket.url)
    assert bucket["report.md"].decode() == report
    assert set(report.splitlines()[1:]) == {f"- {name}: {2 * n}" for name, n in counts.items()}


def test_best_of_three(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "app.jsonl").write_bytes(LOG)
    sizes = [int(size) for size in re.findall(r"(\d+) bytes", example("best_of_three.py", work))]
    (best,) = work.iterdir()
    assert len(sizes) == 3 and best.stat().st_size == min(sizes)
    assert {".gz": gzip, ".bz2": bz2}[best.suffix].decompress(best.read_bytes()) == LOG


def test_review(tmp_path):
    (work := tmp_path / "work").mkdir()
    for name in ("a.txt", "b.txt"):
        (work / name).write_text("colour\n")
    said = example("review.py", work, input="n\ny\nn\n")
    assert "+color" in said and "sync: " in said
    assert {it.name: it.read_text() for it in work.iterdir()} == {
        "a.txt": "color\n",
        "b.txt": "colour\n",
    }
