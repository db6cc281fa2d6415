import json

import numpy as np
import pytest

from custom_components.errors import UserError
from custom_components.io.cases import list_cases
from custom_components.io.records import Spacing
from custom_components.io.scans import read_scan
from tests.io import made

STACK = made.retina((12, 64, 40))


def names(source, modality="oct"):
    return [case.name for case in list_cases(source, modality)]


def touch(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()


def unrelated(count):
    return [np.roll(STACK[0], 23 * index, axis=0) for index in range(count)]


def test_photographs_are_listed_by_name_alone_without_hidden_and_system_files(tmp_path):
    wanted = ["2.JPG", "10.jpeg", "a b/OD.jpg", "é眼/OD.jpg"]
    touch(tmp_path, *wanted, "._2.JPG", ".cache/a.png", "__MACOSX/a.jpg", "@eaDir/a.jpg", "Thumbs.db", "notes.txt")
    (tmp_path / "a b/loop").symlink_to(tmp_path)
    assert names(tmp_path, "fundus") == wanted


def test_a_missing_or_empty_source_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        list_cases(tmp_path / "nothing", "oct")
    with pytest.raises(UserError, match="no photographs"):
        list_cases(tmp_path, "fundus")


@pytest.mark.parametrize("name", ["{}.png", "scan {}_512x496.TIF", "v2_{:03}.bmp"])
def test_numbered_pictures_are_one_volume_in_numeric_order(tmp_path, name):
    scan = made.scan_of(made.folder_of(tmp_path / "eye", STACK, name=name))
    assert np.array_equal(scan.pixels, STACK)
    assert (scan.spacing, scan.spacing_source, scan.order, scan.eye, scan.doubts) == (Spacing(), "", None, None, ())


def test_two_series_and_a_localizer_in_one_folder_are_told_apart(tmp_path):
    for eye in ("OD", "OS"):
        made.folder_of(tmp_path / "visit", STACK, name=eye + "_{}.png")
    made.picture(tmp_path / "visit/localizer.png", STACK[0])
    found = [(case.name, case.series, len(case.files)) for case in list_cases(tmp_path, "oct")]
    assert found == [("visit", 1, 12), ("visit", 2, 12), ("visit/localizer.png", None, 0)]


@pytest.mark.parametrize(("numbers", "missing"), [([1, 2, 4, 5], "3"), ([1, 2, 3, 10], "4-9")])
def test_a_gap_is_reported(tmp_path, numbers, missing):
    with pytest.raises(UserError, match=f"gap, with B-scan {missing} missing.*manifest"):
        made.scan_of(made.folder_of(tmp_path, STACK[:4], numbers))


@pytest.mark.parametrize(
    ("stack", "numbers", "doubt"), [(STACK[:4], [0, 5, 10, 15], "steps of 5"), (unrelated(4), None, "not look alike")]
)
def test_an_open_case_is_flagged(tmp_path, stack, numbers, doubt):
    assert doubt in made.scan_of(made.folder_of(tmp_path, stack, numbers)).doubts[0]


@pytest.mark.parametrize(
    ("stack", "numbers"),
    [
        (unrelated(4), [2, 5, 11, 30]),
        (STACK[:4], ["a", "b", "c", "d"]),
        ([STACK[0], STACK[1], STACK[2][:50], STACK[3]], None),
    ],
)
def test_other_pictures_are_separate_b_scans(tmp_path, stack, numbers):
    assert len(names(made.folder_of(tmp_path, stack, numbers))) == 4


def test_numbered_multi_page_tiffs_are_a_volume_each(tmp_path):
    for number in range(3):
        made.tiff(tmp_path / f"{number}.tif", STACK)
    assert [np.array_equal(read_scan(case).pixels, STACK) for case in list_cases(tmp_path, "oct")] == [True] * 3


def test_a_manifest_overrules_the_folder_rule(tmp_path):
    made.folder_of(tmp_path / "eye", STACK[:2])
    cases = list_cases(made.manifest(tmp_path, "input\neye\neye/1.png"), "oct")
    assert [len(read_scan(case).pixels) for case in cases] == [2, 1]


def test_a_damaged_b_scan_fails_its_volume_by_name(tmp_path):
    (made.folder_of(tmp_path, STACK) / "7.png").write_bytes(b"")
    with pytest.raises(UserError, match=r"7\.png.*empty"):
        made.scan_of(tmp_path)


@pytest.mark.parametrize(("pixels", "doubt"), [(made.photo(), "colour"), (STACK[0, ::-1], "upside down")])
def test_a_picture_that_is_no_ordinary_b_scan_is_flagged(tmp_path, pixels, doubt):
    assert doubt in made.scan_of(made.picture(tmp_path / "a.png", pixels)).doubts[0]


def test_images_and_labels_are_paired_by_name(tmp_path):
    touch(tmp_path / "images", "a.jpg", "b.jpg", "c.jpg", "d.jpg", "e_0000.png", "site/a.jpg")
    touch(tmp_path / "labels", "a.png", "c_mask.bmp", "d_disc.png", "d_cup.png", "e.png", "site/a.nii.gz")
    cases = list_cases(tmp_path, "fundus")
    labels = [case.label and case.label.relative_to(tmp_path / "labels").as_posix() for case in cases]
    assert labels == ["a.png", None, "c_mask.bmp", "d_disc.png", "e.png", "site/a.nii.gz"]
    assert [case.cup_label.name for case in cases if case.cup_label] == ["d_cup.png"]
    touch(tmp_path / "labels", "a.bmp")
    assert "could be its label" in list_cases(tmp_path, "fundus")[0].problem


def test_a_folder_of_b_scans_is_paired_with_a_folder_or_a_file(tmp_path):
    for name in ("a", "b"):
        made.folder_of(tmp_path / "images" / name, STACK[:3])
    touch(tmp_path / "labels", "a/2.png", "b.nii.gz")
    assert [case.label.name for case in list_cases(tmp_path, "oct")] == ["a", "b.nii.gz"]


def test_a_monai_label_study_takes_its_final_labels(tmp_path):
    touch(tmp_path, "a.png", "labels/final/a.nii.gz", "labels/original/a.nii.gz")
    assert made.only(tmp_path, "fundus").label == tmp_path / "labels/final/a.nii.gz"


def test_a_run_s_own_masks_are_not_taken_for_labels(tmp_path):
    touch(tmp_path, "images/a.png", "masks/a.png")
    assert made.only(tmp_path, "fundus").label == tmp_path / "masks/a.png"
    touch(tmp_path, "results.csv")
    assert list_cases(tmp_path, "fundus")[0].label is None


def test_a_decathlon_list(tmp_path):
    content = {"training": [{"image": "./i/a.png", "label": "./l/a.png", "fold": 0}], "test": ["./i/b.png"]}
    case = made.only(made.manifest(tmp_path, json.dumps(content), "dataset.json"), "fundus")
    assert (case.path, case.label, case.columns) == (tmp_path / "i/a.png", tmp_path / "l/a.png", {"fold": "0"})
    assert names(made.manifest(tmp_path, '{"test": ["b.png"]}', "test.json"), "fundus") == ["b.png"]


def test_several_sources_and_nested_manifests_keep_their_source(tmp_path):
    touch(tmp_path, "one/a.png", "two/a.png", "two/unlisted.png")
    path = made.manifest(tmp_path / "two", "input\na.png")
    cases = list_cases([tmp_path / "one", str(tmp_path / "two")], "fundus")
    assert [(case.name, case.source) for case in cases] == [("a.png", str(tmp_path / "one")), ("a.png", str(path))]
    assert names(tmp_path, "fundus") == ["one/a.png", "two/a.png"]
