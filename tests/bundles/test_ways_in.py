"""The console command, the demo and the Python API."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from custom_components import demo
from custom_components.api import segment_photograph, segment_scan
from custom_components.cli import main
from custom_components.errors import UserError
from custom_components.srdi.phantom import make_phantom
from tests.batch.painted import Study, mask_of, paint, read_rows, save

PYTHON_PAGE = Path(__file__).parents[2] / "docs" / "python.md"


def test_help_is_instant_because_it_loads_no_torch():
    script = "import sys, custom_components.cli as cli; cli._parser().print_help(); sys.exit('torch' in sys.modules)"
    assert "retina-bundles demo" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_options_reach_the_config_and_odd_paths_stay_paths(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    paint(tmp_path / "a.png")
    save(tmp_path / "label.png", mask_of(41))
    Path("%list.csv").write_text("input,label\na.png,label.png\n")
    assert main(["fundus", "%list.csv", "-o", "$out", "--measure", "--no-report", "--eye", "OD"]) == 0
    (row,) = read_rows("$out/results.csv")
    assert (row["vcdr"], row["eye"], "overlay" in row) == ("0.4059", "right", False)
    assert "1 input: 1 ok" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fundus", "nowhere", "-o", "out"], "nowhere"),
        (["oct", ".", "-o", "out", "--spacing_um", "4"], "--spacing_um"),
        (["fundus", "a.png", "-o", "a.png"], "--output_dir"),
        (["fundus", "a.png", "-o", "out", "--device", "gpu"], "--device"),
        (["compare", "one"], "two runs"),
        (["label", "nowhere"], "no such folder"),
        (["label", "."], "make label"),
        (["export", "oct"], "oct_defn"),
        (["inventory", ".", "-o", "a.png"], "a.png"),
    ],
)
def test_a_mistake_is_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    paint(tmp_path / "a.png")
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_inventory_and_compare(tmp_path):
    study = Study(tmp_path)
    for index in range(3):
        paint(study.inputs / f"{index}.png", 31 + 10 * index)
    assert main(["inventory", str(study.inputs), "-o", str(tmp_path / "inventory.csv")]) == 0
    assert [row["input"] for row in read_rows(tmp_path / "inventory.csv")] == ["0.png", "1.png", "2.png"]

    save(study.inputs / "label.png", mask_of(41))
    study.manifest("input,label\n0.png,label.png\n1.png,label.png\n2.png,label.png\n")
    for name, cup_above in (("good", 150.0), ("bad", 80.0)):
        study.train(cup_above)
        study.output = tmp_path / name
        study.run("evaluation", report=False)
    assert main(["compare", f"good={tmp_path / 'good'}", f"bad={tmp_path / 'bad'}", "-o", str(tmp_path / "c")]) == 0
    test = next(row for row in read_rows(tmp_path / "c" / "paired_tests.csv") if row["measure"] == "dice_cup")
    assert (test["first"], test["second"], test["wins"]) == ("good", "bad", "3")


def test_the_demo_measures_both_inputs_and_says_where(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "_SHAPE", (9, 300, 256))
    assert main(["demo", "-o", str(tmp_path)]) == 0
    (photograph,), (scan,) = (read_rows(tmp_path / folder / "results.csv") for folder in ("fundus", "oct"))
    assert float(photograph["vcdr"]) > 0 and scan["hole"] == "yes"
    printed = capsys.readouterr().out
    assert all(str(tmp_path / page) in printed for page in ("fundus/review.html", "oct/index.html"))


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", PYTHON_PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(example, {})
    printed = capsys.readouterr().out
    assert "(1411, 1411)" in printed and "\nyes " in printed and Path("results/results.csv").is_file()
    assert re.search(r"Loss after 4 steps: \d", printed)


def test_an_array_is_doubted_as_its_file_would_be():
    swapped = segment_photograph(skimage.data.retina()[::2, ::2, ::-1])
    assert swapped.status == "review" and "channels may be swapped" in swapped.reason
    upside_down = make_phantom(shape=(1, 300, 256), hole=None).scan.pixels[:, ::-1]
    found = segment_scan(upside_down)
    assert found.status == "failed" or "look upside down" in found.reason


def test_the_api_refuses_what_it_would_misread(tmp_path):
    for call, array in [
        (segment_photograph, np.zeros((40, 60, 3), float)),
        (segment_photograph, np.zeros((3, 40, 60), np.uint8)),
        (segment_scan, np.zeros((40, 60, 3), np.uint8)),
    ]:
        with pytest.raises(UserError, match="give uint8"):
            call(array)
    (tmp_path / "empty.png").touch()
    with pytest.raises(UserError, match="empty.png"):
        segment_photograph(tmp_path / "empty.png")
    paint(tmp_path / "a.png")
    with pytest.raises(UserError, match="holds 2 inputs"):
        segment_photograph(tmp_path)
    refused = segment_photograph(np.zeros((40, 60, 3), np.uint8))
    assert (refused.status, refused.mask, refused.measurements["vcdr"]) == ("failed", None, None)
