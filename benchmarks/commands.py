"""Whole commands, start-up included, at the usual size and at ten times it."""

from collections.abc import Iterator

from benchmarks.inputs import new_folder, photographs, scans
from benchmarks.timing import Row, command
from custom_components.workflows.bundles import config_file


def _bundle(bundle: str, job: str, inputs: object, *options: object) -> str:
    arguments = ["--config_file", config_file(bundle, job), "--dataset_dir", inputs, "--output_dir", new_folder()]
    return command(["-m", "monai.bundle", "run", job, *arguments, *options])


def _console(*arguments: object, output: str = "") -> str:
    main = "import sys; from custom_components.cli import main; sys.exit(main())"
    return command(["-c", main, *arguments, "-o", new_folder() / output])


def commands() -> Iterator[Row]:
    yield Row("importing MONAI, nothing else", command(["-c", "import monai"]))
    yield Row("1 photograph, bundle command", _bundle("fundus_student", "inference", photographs(1)))
    yield Row("1 photograph, console command", _console("fundus", photographs(1)))
    yield Row("49 B-scans, bundle command", _bundle("oct_defn", "inference", scans(49)))
    yield Row("49 B-scans, console command", _console("oct", scans(49)))
    yield Row("evaluation of 49 B-scans", _bundle("oct_defn", "evaluation", scans(49)))
    yield Row("evaluation of 200 photographs", _bundle("fundus_student", "evaluation", photographs(200)))
    yield Row("generating 2 scans of 96 B-scans", _bundle("oct_srdi", "inference", scans(49, hole=False)))


def scaling() -> Iterator[Row]:
    for bscans in (49, 490):
        yield Row(f"inference, {bscans} B-scans", _console("oct", scans(bscans)))
        yield Row(f"measurement, {bscans} B-scans", _bundle("oct_defn", "measurement", scans(bscans)))
    for number in (500, 5000):
        yield Row(f"inference, {number} photographs", _console("fundus", photographs(number)))
        yield Row(f"measurement, {number} photographs", _bundle("fundus_student", "measurement", photographs(number)))
        yield Row(f"inventory, {number} photographs", _console("inventory", photographs(number), output="files.csv"))
