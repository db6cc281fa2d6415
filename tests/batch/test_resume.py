import os
import shutil
import signal
import socket
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from monai.bundle import create_workflow
from PIL import Image

from custom_components.errors import UserError
from custom_components.io.photographs import read_photograph
from custom_components.io.records import Case
from custom_components.storage import recipe, resume
from custom_components.storage.journal import Journal
from custom_components.transforms import fundus
from custom_components.workflows.bundles import config_file
from tests.batch import painted
from tests.batch.painted import Study, mask_of, paint, save

ALL_CUP = 80.0  # weights that take the whole disc for cup


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path)
    paint(study.inputs / "a.bmp", 41)
    paint(study.inputs / "b.bmp", 61)
    return study


def test_finished_work_is_not_redone_even_after_moving_everything(study):
    first = study.run()
    study.inputs = Path(shutil.copytree(study.inputs, study.root / "copied"))
    study.output = study.output.rename(study.root / "moved")
    assert study.run(batch_size=1, threads=2) == first and not painted.seen

    study.manifest("input,note\nb.bmp,later\n")
    assert study.run() == {"b.bmp": first["b.bmp"] | {"note": "later"}} and not painted.seen


def test_an_input_changed_under_the_same_size_and_date_is_redone(study):
    study.run()
    before = (study.inputs / "a.bmp").stat()
    os.utime(paint(study.inputs / "a.bmp", 21), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert study.run()["a.bmp"]["vcdr"] == "0.2079" and len(painted.seen) == 1


def test_new_weights_under_the_same_name_are_used(study):
    study.run()
    study.train(ALL_CUP)
    assert {row["vcdr"] for row in study.run().values()} == {"1.0"}


@pytest.mark.parametrize(
    "change", [{"eye": "left"}, {"inferer#unused": 1}, {"preprocessing#transforms#0#keys": "image"}]
)
def test_changed_options_redo_everything(study, change):
    study.run()
    study.run(**change)
    assert len(painted.seen) == 2


def test_a_change_counts_however_the_evaluator_is_reached(tmp_path):
    photograph = save(tmp_path / "eye.png", skimage.data.retina()[::3, ::3])
    options = {"config_file": str(config_file("fundus_student", "inference")), "workflow_type": "inference"}
    options |= {"dataset_dir": photograph, "output_dir": tmp_path / "out"}

    def status(evaluator):
        evaluator.run()
        return painted.read_rows(tmp_path / "out/results.csv")[0]["status"]

    assert status(create_workflow(**options).evaluator) == "ok"
    strict = create_workflow(**options, **{"postprocessing#transforms#0#review_above": 0}).evaluator
    assert status(strict) == "review"
    strict.postprocessing.transforms[0].review_above = 0.4
    assert status(strict) == "ok"
    next(strict.network.parameters()).data.zero_()
    assert status(strict) == "failed"


@pytest.mark.parametrize("column", ["mask", "overlay"])
def test_a_deleted_output_is_made_again(study, column):
    path = study.output / study.run()["a.bmp"][column]
    path.unlink()
    study.run()
    assert path.exists() and len(painted.seen) == 1


def test_an_input_that_breaks_shows_no_old_numbers(study):
    study.run()
    (study.inputs / "a.bmp").write_bytes(b"BM")
    with pytest.raises(UserError):
        study.run()
    assert study.rows["a.bmp"]["vcdr"] == study.rows["a.bmp"]["mask"] == ""


def test_a_changed_label_is_scored_again(study):
    study.manifest("input,label\na.bmp,label.png\n")
    for height, error in ((41, "0.0"), (51, "0.0991")):
        save(study.inputs / "label.png", mask_of(height))
        assert study.run("evaluation")["a.bmp"]["vcdr_error"] == error


def test_a_corrected_mask_is_kept_and_measured(study):
    mask = save(study.output / study.run()["a.bmp"]["mask"], mask_of(71))
    row = study.run()["a.bmp"]
    assert (row["vcdr"], row["mask_source"], row["weights_sha256"]) == ("0.703", "corrected", "")
    assert not painted.seen

    study.train(ALL_CUP)
    assert study.run()["a.bmp"] == row and len(painted.seen) == 1
    assert study.run("evaluation")["a.bmp"]["vcdr"] == "1.0"  # the model is never credited with a correction
    assert study.run()["a.bmp"] == row
    assert np.array_equal(Image.open(mask), mask_of(71))
    assert {name for name in study.files() if name.startswith("masks")} == {"masks/a.png", "masks/b.png"}


def test_a_correction_follows_its_picture_into_a_second_set_and_under_a_new_name(study):
    save(study.output / study.run()["a.bmp"]["mask"], mask_of(71))
    more = paint(study.root / "more" / "c.bmp", 21).parent
    rows = study.run(dataset_dir=[study.inputs, more])
    assert [row["vcdr"] for row in rows.values()] == ["0.703", "0.604", "0.2079"]

    (study.inputs / "a.bmp").rename(study.inputs / "renamed.bmp")
    for _ in range(2):
        row = study.run()["renamed.bmp"]
        assert (row["vcdr"], row["mask_source"], row["mask"]) == ("0.703", "corrected", "masks/a.png")


def test_a_correction_is_kept_but_not_applied_to_another_picture(study):
    mask = save(study.output / study.run()["a.bmp"]["mask"], mask_of(71))
    paint(study.inputs / "a.bmp", 21)
    row = study.run()["a.bmp"]
    assert (row["vcdr"], row["mask"]) == ("0.2079", "masks/a~2.png")
    assert np.array_equal(Image.open(mask), mask_of(71))


def test_an_unedited_mask_that_serves_as_a_label_is_kept(study):
    study.run()
    study.train(ALL_CUP)
    study.manifest("input,label\na.bmp,../out/masks/a.png\n")
    assert study.run("evaluation")["a.bmp"]["vcdr_error"] == "0.5941"
    assert np.array_equal(Image.open(study.output / "masks" / "a.png"), mask_of(41))


def test_stopping_before_any_write_mixes_no_results_and_invents_no_correction(study):
    (study.inputs / "b.bmp").unlink()
    expected, files = study.run(), study.files()
    for allowed in count():  # noqa: B007
        study.train(ALL_CUP)
        with painted.killed_after(allowed, (Journal, "set"), (Path, "replace")):
            study.run()
            break
        study.train(150.0)
        assert study.run() == expected and study.files() == files
        assert np.array_equal(Image.open(study.output / "masks" / "a.png"), mask_of(41))
    assert allowed > 6


def test_the_command_resumes_after_a_real_kill(study):
    for index in range(8):
        paint(study.inputs / f"c{index}.png")
    killed = study.start({"KILL_AT_PICTURE": "8"}, batch_size=1, threads=1)
    output = killed.communicate()[0]
    assert killed.returncode == -signal.SIGKILL, output
    assert "results.csv" not in study.files()
    with (study.output / ".retina-bundles" / "journal-0.jsonl").open("a") as journal:
        journal.write('["torn')
    save(study.output / ".retina-bundles/staging/0/.partial-0.png", mask_of(21))

    recipe.code_digest.cache_clear()  # the source may have been edited since the tests began
    rows = study.run()
    assert len(painted.seen) in (3, 4)
    assert not list(study.output.rglob(".partial*"))
    study.output = study.root / "uninterrupted"
    assert study.run() == rows


def test_two_ranks_write_what_one_process_does(study):
    for index in range(3):
        paint(study.inputs / f"c{index}.png", 21 + 10 * index)
    (study.inputs / "empty.png").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    # Neither rank may be given all five pictures.
    ranks = [study.start(group | {"RANK": str(rank), "KILL_AT_PICTURE": "4"}) for rank in range(2)]
    outputs = [rank.communicate(timeout=300)[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [1, 0], outputs
    assert "6 inputs: 5 ok, 0 review, 1 failed" in outputs[0] and "Traceback" not in outputs[0]
    assert "Error: 1 of 6 inputs" in outputs[0].splitlines()[-1]

    sharded, files = (study.output / "results.csv").read_bytes(), study.files()
    study.output = study.root / "alone"
    with pytest.raises(UserError):
        study.run()
    assert (study.output / "results.csv").read_bytes() == sharded and study.files() == files


def test_an_input_that_changes_while_it_is_read_is_not_trusted(study, monkeypatch):
    def read_then_change(case, **options):
        photograph = read_photograph(case, **options)
        save(case.path, np.zeros((30, 40, 3)))
        return photograph

    monkeypatch.setattr(fundus, "read_photograph", read_then_change)
    with pytest.raises(UserError, match="changed while it was read"):
        study.run()


def test_a_volume_changes_with_any_bscan_and_a_label_with_its_cup(tmp_path):
    bscan, cup = save(tmp_path / "volume" / "2.png", mask_of(21)), save(tmp_path / "cup.png", mask_of(21))
    save(tmp_path / "volume" / "1.png", mask_of(21))
    case = Case("volume", tmp_path / "volume", label=save(tmp_path / "disc.png", mask_of(21)), cup_label=cup)

    def contents():
        return [resume.fingerprint(files)[1] for files in resume.watched_files(case, with_label=True)]

    for changed, expected in ((bscan, [True, False]), (cup, [False, True])):
        before = contents()
        save(changed, mask_of(71))
        assert [old != new for old, new in zip(before, contents(), strict=True)] == expected
