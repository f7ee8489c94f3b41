import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def printed(name, *arguments):
    done = subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, float(re.search(r"Accuracy.*: ([\d.]+)%", done.stdout)[1])


def test_sentiment(outside_data, tmp_path):
    train, dev = (next((outside_data / "sst2").glob(f"*{name}*")) for name in ("train", "dev"))
    shortest_first = tmp_path / "dev"  # the example explains the first few, and short ones take least searching
    shortest_first.write_text("\n".join(sorted(dev.read_text("utf-8").splitlines(), key=len)), "utf-8")
    output, accuracy = printed("sentiment.py", train, shortest_first, "6")
    assert accuracy > 70
    assert re.search(r"^ORE of \w+ \(optimal: True\): .*\[\w+\]", output, re.MULTILINE)
    assert all(part in output for part in ("Bias check", "Repaired", "ranked:", " bits"))


def test_digits(outside_data, tmp_path):
    digits = next((outside_data / "mnist").glob("*.npz"))
    output, accuracy = printed("digits.py", digits, tmp_path / "digits.png", "20")
    assert accuracy > 90
    assert len(re.findall(r"by \w+: [1-9]\d* pixels cover", output)) == 9
    assert (tmp_path / "digits.png").is_file()
