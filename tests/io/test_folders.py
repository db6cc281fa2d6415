import json
import re

import numpy as np
import pytest

from custom_components.errors import UserError
from custom_components.io.listing.cases import list_cases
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


@pytest.mark.parametrize(("numbers", "missing"), [([1, 2, *range(4, 14)], "3"), ([1, 2, 3, *range(10, 19)], "4-9")])
def test_a_gap_is_reported(tmp_path, numbers, missing):
    with pytest.raises(UserError, match=f"gap, with B-scan {missing} missing.*manifest"):
        made.scan_of(made.folder_of(tmp_path, STACK, numbers))


def of_one_device(count):
    """Different eyes whose retinas lie at about one depth, so that any two correlate at about 0.6."""
    random = np.random.default_rng(0)
    common, *own = random.normal(0, 20, (count + 1, 16, 8)).repeat(4, axis=1).repeat(4, axis=2)
    return (100 + 1.3 * common + own).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("stack", "numbers", "doubt"),
    [
        (STACK, range(0, 60, 5), "steps of 5"),
        (unrelated(12), None, "not look alike"),
        (of_one_device(12), None, "not look alike"),
    ],
)
def test_an_open_case_is_flagged(tmp_path, stack, numbers, doubt):
    assert doubt in made.scan_of(made.folder_of(tmp_path, stack, numbers)).doubts[0]


@pytest.mark.parametrize(
    ("stack", "numbers"),
    [
        (unrelated(12), [n * n for n in range(12)]),
        (STACK, "abcdefghijkl"),
        ([*STACK[:11], STACK[11][:50]], None),
        (STACK[:3], None),
        (STACK[:9], None),
    ],
)
def test_other_pictures_are_separate_b_scans(tmp_path, stack, numbers):
    assert len(names(made.folder_of(tmp_path, stack, numbers))) == len(stack)


@pytest.mark.parametrize(
    ("name", "count"),
    [("patient{}.jpg", 12), ("Subject_{:02}_OD.png", 12), ("visit {}.png", 12), ("patient7_{}.png", 1)],
)
def test_numbers_that_count_people_make_no_volume_however_alike_the_pictures(tmp_path, name, count):
    assert len(names(made.folder_of(tmp_path, STACK, name=name))) == count


@pytest.mark.parametrize("count", [4, 12])
def test_each_picture_of_an_nnu_net_set_is_a_case(tmp_path, count):
    made.folder_of(tmp_path / "imagesTr", STACK[:count], name="eye_{:03}_0000.png")
    made.folder_of(tmp_path / "labelsTr", STACK[:count] // 100, name="eye_{:03}.png")
    pairs = [(case.path.name, case.label.name) for case in list_cases(tmp_path, "oct")]
    assert pairs == [(f"eye_{n:03}_0000.png", f"eye_{n:03}.png") for n in range(1, count + 1)]


@pytest.mark.parametrize(
    ("modality", "name", "advice"),
    [
        ("oct", "a.AVI", "its frames"),
        ("oct", "a.opt", "DICOM"),
        ("oct", "a.exd", "DICOM"),
        ("oct", "a.npy", "NIfTI"),
        ("oct", "a.gif", "PNG"),
        ("fundus", "a.mp4", "frame"),
        ("fundus", "a.fda", "JPEG"),
        ("fundus", "a.dng", "JPEG"),
    ],
)
def test_a_format_that_is_not_read_says_what_to_export_however_it_is_given(tmp_path, modality, name, advice):
    touch(tmp_path, f"data/{name}", "data/notes.docx")
    sources = [tmp_path / "data", tmp_path / "data" / name, made.manifest(tmp_path, f"input\ndata/{name}")]
    for source in sources:
        assert re.search(f"{name}: .* not read; .*{advice}", made.only(source, modality).problem)


def test_a_matlab_file_that_is_not_duke_s_has_its_row(tmp_path):
    touch(tmp_path, "eye.mat")
    assert "NIfTI" in made.only(tmp_path).problem


def test_a_video_spoils_neither_the_scan_beside_it_nor_a_row_that_names_their_folder(tmp_path):
    made.meta_image(tmp_path / "eye/a.mhd", STACK)
    touch(tmp_path, "eye/a.avi")
    assert [(case.name, bool(case.problem)) for case in list_cases(tmp_path, "oct")] == [
        ("eye/a.avi", True),
        ("eye/a.mhd", False),
    ]
    assert np.array_equal(made.scan_of(made.manifest(tmp_path, "input\neye")).pixels, STACK)


def test_numbered_multi_page_tiffs_are_a_volume_each(tmp_path):
    for number in range(10):
        made.tiff(tmp_path / f"{number}.tif", STACK)
    assert [np.array_equal(read_scan(case).pixels, STACK) for case in list_cases(tmp_path, "oct")] == [True] * 10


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
    for name, count in {"a": 12, "b": 3, "c": 3}.items():
        made.folder_of(tmp_path / "images" / name, STACK[:count])
    touch(tmp_path / "labels", "a/2.png", "b.nii.gz", "c/1.png", "c/2.png", "c/3.png")
    found = [(case.label.name, len(case.files)) for case in list_cases(tmp_path, "oct")]
    assert found == [("a", 12), ("b.nii.gz", 3), ("1.png", 0), ("2.png", 0), ("3.png", 0)]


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
