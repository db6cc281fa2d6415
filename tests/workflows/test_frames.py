"""If one of these fails, MONAI has changed the internals that workflows/frames.py reads."""

import json
import subprocess
import sys

import monai.bundle

from custom_components.workflows import frames


def config(folder, *steps):
    path = folder / "job.json"
    imports = ["$import custom_components.workflows.frames as frames"]
    path.write_text(json.dumps({"imports": imports, "seen": None, "a_dir": None, "initialize": steps, "run": "$None"}))
    return str(path)


def test_a_config_finds_its_workflow_and_the_arguments_it_was_given(tmp_path):
    seen = []
    path = config(tmp_path, "$@seen(frames.running_workflow())", "$@seen(frames.given_arguments())")
    workflow = monai.bundle.create_workflow(config_file=path, seen=seen.append, a_dir="x")
    assert seen == [workflow, (path, {"seen": seen.append, "a_dir": "x"})]
    assert (frames.running_workflow(), frames.given_arguments(), frames.on_command_line()) == (None, None, False)


def test_the_command_line_is_recognised_and_read_as_typed(tmp_path):
    path = config(tmp_path, "$print('typed:', frames.as_typed('a_dir'))")
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", path, "--a_dir", "2024_01"]
    assert "typed: 2024_01" in subprocess.check_output(command, text=True)
