import json
import sys
from pathlib import Path

import monai.bundle
import pytest

from custom_components.batch import stated
from custom_components.errors import UserError, user_error_in
from custom_components.io.records import Spacing
from custom_components.workflows import frames, options
from custom_components.workflows.bundles import own_config


@pytest.fixture
def run(tmp_path):
    """Runs a small bundle, and returns the values that its job saw."""
    seen = {}
    defaults = {"dataset_dir": None, "report": True, "epochs": 3, "eye": None, "name": "x", "net": {"deep": True}}
    defaults |= {"meshes": "@report", "steps_per_epoch": "$2 * @epochs", "hole_prob": 0.4, "output_dir": "out"}
    config = defaults | {
        "imports": ["$import custom_components.workflows.options as options"],
        "bundle_root": "$options.bundle_root()",
        "initialize": ["$options.check_options()"],
        "keep": None,
        "job": [f"$@keep({key!r}, @{key})" for key in (*defaults, "bundle_root")],
        "run": "%job",
    }
    path = tmp_path / "configs" / "job.json"
    path.parent.mkdir()
    path.write_text(json.dumps(config))

    def run(run_id="job", **overrides):
        with own_config():
            monai.bundle.run(
                run_id, config_file=str(path), keep=lambda key, value: seen.update({key: value}), **overrides
            )
        return seen

    return run


def test_bundle_root_is_the_configs_bundle_wherever_one_stands(run, tmp_path):
    assert run()["bundle_root"] == str(tmp_path.resolve())


def test_words_become_the_values_they_mean(run):
    seen = run(report="false", eye="null", name="none", **{"net#deep": "false"})
    assert (seen["report"], seen["eye"], seen["name"], seen["net"]) == (False, None, "none", {"deep": False})
    assert run(meshes="no")["meshes"] is False


@pytest.mark.parametrize("name", ["$1/0", "@epochs"])
def test_a_path_is_never_evaluated(run, name):
    assert run(dataset_dir=name)["dataset_dir"] == Path(name)


@pytest.mark.parametrize(
    ("typed", "read_by_fire", "meant"),
    [
        ("2024_01", 202401, Path("2024_01")),
        ("a #2", "a", Path("a #2")),
        ("['a','b']", ["a", "b"], [Path("a"), Path("b")]),
        (r"['C:\temp', 'D:\new, too']", ["C:\temp", "D:\new, too"], [Path(r"C:\temp"), Path(r"D:\new, too")]),
        (r"['C:\Users','D:\\doubled']", "a syntax error", [Path(r"C:\Users"), Path(r"D:\doubled")]),
    ],
)
def test_a_path_is_taken_as_typed(run, monkeypatch, typed, read_by_fire, meant):
    monkeypatch.setattr(frames, "on_command_line", lambda: True)
    monkeypatch.setattr("torch.set_flush_denormal", lambda on: None)
    monkeypatch.setattr(options, "take_over_process", lambda: None)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(sys, "argv", ["bundle", "run", "--dataset-dir", typed])
    assert run(dataset_dir=read_by_fire)["dataset_dir"] == meant


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"epoch": 1}, "Unknown option --epoch; did you mean --epochs"),
        ({"zzz": 1}, "the options are --dataset_dir, --report"),
        ({"report": "maybe"}, "give True or False"),
        ({"epochs": "many"}, "give a number"),
        ({"epochs": -1}, "not negative"),
        ({"output_dir": f"{__file__}/out"}, "test_options.py: this is not a folder that can be written"),
        ({"output_dir": ["a", "b"]}, "names 2 paths"),
        ({"dataset_dir": True}, "has no value"),
        ({"run_id": "jbo"}, "use 'run job'"),
    ],
)
def test_mistakes_name_their_fix(run, overrides, message):
    with pytest.raises(UserError, match=message):
        run(**overrides)


def test_a_mistake_is_found_in_a_workers_traceback_but_not_in_a_bug():
    text = "Caught in a worker.\nTraceback:\ncustom_components.errors.UserError: a.png: empty\n\nRuntimeError: applying"
    assert str(user_error_in(RuntimeError(text))) == "a.png: empty"
    assert user_error_in(RuntimeError("a bug")) is None


@pytest.mark.parametrize("value", ["3.87,11.4,123", (3.87, 11.4, 123), "[3.87, 11.4, 123]", "3.87 11.4 123"])
def test_spacing_in_any_usual_form(value):
    assert stated.read_spacing(value) == Spacing(axial_um=3.87, lateral_um=11.4, between_um=123)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("spacing", value) for value in (4, "4,nan", "3,87,11,4", "4,x", True)),
        ("eye", "both"),
        ("order", "up"),
        ("centre", "1,2,3"),
    ],
)
def test_senseless_values_are_refused(option, value):
    with pytest.raises(UserError, match=option):
        getattr(stated, f"read_{option}")(value)
