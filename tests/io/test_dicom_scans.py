import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from custom_components.errors import UserError
from custom_components.io.listing.cases import list_cases
from custom_components.io.listing.inventory import inventory
from custom_components.io.masks import read_scan_label, write_scan_mask
from custom_components.io.records import Case, Spacing
from custom_components.io.scans import read_scan
from tests.io import made
from tests.io.made import item

STACK = made.retina()
DOWNWARDS = np.array([(0, 0, 3 - 0.12 * index) for index in range(5)])
LINES_UPWARDS = [[400.0 - 20 * index, 100.0, 400.0 - 20 * index, 178.0] for index in range(5)]


def test_spacing_order_and_eye_come_from_the_functional_groups(tmp_path):
    scan = made.scan_of(made.tomography(tmp_path / "a.dcm", STACK, DOWNWARDS))
    assert np.array_equal(scan.pixels, STACK)
    assert (scan.spacing, scan.spacing_source) == (Spacing(4, 11, 120), "header")
    assert (scan.eye, scan.eye_source, scan.order, scan.doubts) == ("left", "header", "superior_first", ())


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(order=st.permutations(range(5)), mirrored=st.booleans())
def test_any_frame_order_and_direction_give_the_same_eye_and_a_mask_that_reads_back(tmp_path_factory, order, mirrored):
    folder, step = tmp_path_factory.mktemp("frames"), -1 if mirrored else 1
    path = made.tomography(folder / "a.dcm", STACK[order][..., ::step], DOWNWARDS[order], directions=[(step, 0, 0)] * 5)
    scan = made.scan_of(path)
    assert np.array_equal(scan.pixels if scan.order == "superior_first" else scan.pixels[::-1], STACK)
    mask = (scan.pixels > 205).astype(np.uint8)
    written = write_scan_mask(mask, scan, folder / "mask")
    assert np.array_equal(read_scan_label(Case("", path, written), scan), mask)
    if order in (sorted(order), sorted(order, reverse=True)):
        assert np.array_equal(nibabel.load(written).get_fdata().T, STACK[order][..., ::step] > 205)


@pytest.mark.parametrize(("keep", "cause"), [([0, 1, 3, 4], "gap after B-scan 2"), ([0, 1, 1, 2], "same position")])
def test_a_missing_or_repeated_frame_is_reported(tmp_path, keep, cause):
    with pytest.raises(UserError, match=cause):
        made.scan_of(made.tomography(tmp_path / "a.dcm", STACK[keep], DOWNWARDS[keep]))


def test_a_radial_scan_is_not_a_volume(tmp_path):
    directions = [(round(np.cos(a), 6), 0, round(np.sin(a), 6)) for a in np.linspace(0, np.pi, 5, endpoint=False)]
    scan = made.scan_of(made.tomography(tmp_path / "a.dcm", STACK, -3 * np.array(directions), directions=directions))
    assert (scan.raster, scan.spacing, scan.order) == (False, Spacing(4, 11), None)


def test_a_radial_scan_is_known_by_its_code_too(tmp_path):
    pattern = [item(CodeMeaning="Radial B-scan pattern")]
    scan = made.scan_of(made.tomography(tmp_path / "a.dcm", STACK, DOWNWARDS, ScanPatternTypeCodeSequence=pattern))
    assert (scan.raster, scan.spacing.between_um) == (False, None)


def test_vertical_b_scans_are_flagged(tmp_path):
    scan = made.scan_of(made.tomography(tmp_path / "a.dcm", STACK, DOWNWARDS[:, ::-1], directions=[(0, 0, 1)] * 5))
    assert scan.order is None
    assert "not horizontal" in scan.doubts[0]


def test_lines_on_the_localizer_give_order_and_spacing(tmp_path):
    frames = [item(OphthalmicFrameLocationSequence=[item(ReferenceCoordinates=line)]) for line in LINES_UPWARDS]
    path = made.dicom(tmp_path / "a.dcm", STACK, PerFrameFunctionalGroupsSequence=frames, PixelSpacing=[0.004, 0.012])
    scan = made.scan_of(path)
    assert (scan.spacing, scan.order) == (Spacing(4, 12, 120), "inferior_first")


@pytest.mark.parametrize(
    ("lines", "order"),
    [
        (None, None),
        ([[0.0] * 4] * 5, None),
        (LINES_UPWARDS[:1] * 5, None),
        (LINES_UPWARDS, "inferior_first"),
        (LINES_UPWARDS[::-1], "superior_first"),
    ],
)
def test_positions_that_only_count_the_frames_leave_the_order_to_the_localizer(tmp_path, lines, order):
    scan = made.scan_of(made.converted(tmp_path / "a.dcm", STACK, spacing=(0.004, 0.012), lines=lines))
    assert np.array_equal(scan.pixels, STACK)
    assert (scan.spacing, scan.order, scan.doubts) == (Spacing(4, 12, 120), order, ())


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize(
    ("maker", "stated", "step", "spacing"),
    [
        ("Zeiss", (0.002, 0.002), 0.004, Spacing()),
        ("Bioptigen", (0.02, 0.02), 0.2, Spacing()),
        ("Optovue", (0.015, 0.015), 0.02, Spacing()),
        ("Heidelberg Engineering", (0.004, 0.01), 0.05, Spacing(4)),
    ],
)
def test_the_spacing_that_a_converter_makes_up_is_dropped(tmp_path, maker, stated, step, spacing, count):
    path = made.converted(tmp_path / "a.dcm", STACK[:count], spacing=stated, step=step, Manufacturer=maker)
    assert made.scan_of(path).spacing == spacing


@pytest.mark.parametrize("empty", [None, ["", "", ""]])
def test_empty_positions_leave_the_geometry_to_the_localizer(tmp_path, empty):
    path = made.converted(tmp_path / "a.dcm", STACK, spacing=(0.004, 0.012), lines=LINES_UPWARDS[::-1])
    dataset = pydicom.dcmread(path)
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        frame.PlanePositionSequence[0].ImagePositionPatient = empty
    dataset.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient = empty and empty * 2
    dataset.save_as(path)
    scan = made.scan_of(path)
    assert (scan.spacing, scan.order) == (Spacing(4, 12, 120), "superior_first")


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.77.1.5.8", "Modality": "OPT"}, "flow cube"),
        ({"Modality": "OPTBSV"}, "flow cube"),
        ({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.66.4"}, "segmentation"),
        ({"Modality": "SEG"}, "segmentation"),
    ],
)
def test_a_flow_cube_or_a_segmentation_is_neither_a_scan_nor_a_photograph(tmp_path, attributes, cause, count):
    path = made.tomography(tmp_path / "a.dcm", STACK[:count], DOWNWARDS[:count], **attributes)
    for modality in ("oct", "fundus", None):
        (row,) = inventory(path, modality)
        assert row["status"] == "failed"
        assert cause in row["reason"]


@pytest.mark.parametrize(("stated", "burned_in"), [("YES", True), ("NO", False), (None, False)])
def test_burned_in_text_is_noted(tmp_path, stated, burned_in):
    scan = made.scan_of(made.dicom(tmp_path / "a.dcm", STACK, BurnedInAnnotation=stated))
    photograph = made.photograph_of(made.dicom(tmp_path / "b.dcm", made.photo()[None], BurnedInAnnotation=stated))
    assert scan.burned_in == photograph.burned_in == burned_in


@pytest.mark.parametrize(
    ("attributes", "spacing", "source"),
    [
        ({}, Spacing(), ""),
        ({"PixelSpacing": [1, 1], "SliceThickness": 1}, Spacing(), ""),
        ({"PixelSpacing": [0.004, 0.01], "SliceThickness": 0.05, "Manufacturer": "Heidelberg"}, Spacing(4), "header"),
        ({"SpacingBetweenSlices": 0.05, "SliceThickness": 0.02}, Spacing(between_um=50), "header"),
        ({"SliceThickness": 0.02}, Spacing(between_um=20), "header (between from SliceThickness)"),
    ],
)
def test_without_positions_only_real_values_count(tmp_path, attributes, spacing, source):
    scan = made.scan_of(made.dicom(tmp_path / "a.dcm", STACK, **attributes))
    assert (scan.spacing, scan.spacing_source, scan.order, scan.eye) == (spacing, source, None, None)


def test_16_bit_and_inverted_frames_look_the_same(tmp_path):
    deep = made.dicom(tmp_path / "a.dcm", STACK.astype(np.uint16) * 257)
    inverted = made.dicom(tmp_path / "b.dcm", 255 - STACK, PhotometricInterpretation="MONOCHROME1")
    assert np.array_equal(made.scan_of(deep).pixels, STACK)
    assert np.array_equal(made.scan_of(inverted).pixels, STACK)


def single_frames(folder, series, eye, indices=range(5)):
    for index in indices:
        attributes = {"SeriesInstanceUID": f"1.2.{series}", "InstanceNumber": index + 1, "ImageLaterality": eye}
        made.dicom(folder / f"IM{series}{(index * 3) % 5}", STACK[index : index + 1], **attributes)


def test_each_single_frame_series_is_a_case_and_a_localizer_is_not_measured(tmp_path):
    single_frames(tmp_path / "visit", 1, "R")
    single_frames(tmp_path / "visit", 2, "L")
    made.dicom(tmp_path / "visit/ir.dcm", STACK[:1], SOPClassUID=made.OP, SeriesInstanceUID="1.2.1")
    right, left, localizer = list_cases(tmp_path, "oct")
    assert [(case.name, case.series) for case in (right, left)] == [("visit", 1), ("visit", 2)]
    assert (read_scan(right).eye, read_scan(left).eye) == ("right", "left")
    assert np.array_equal(read_scan(left).pixels, STACK)
    with pytest.raises(UserError, match="localizer"):
        read_scan(localizer)
    assert len(list_cases(made.manifest(tmp_path, "input\nvisit"), "oct")) == 2


def test_a_gap_in_a_single_frame_series_is_reported(tmp_path):
    single_frames(tmp_path, 1, "R", [0, 1, 3, 4])
    with pytest.raises(UserError, match="B-scan 3 missing"):
        made.scan_of(tmp_path)


def test_undecodable_cirrus_jpeg_2000_asks_for_another_export_and_logs_no_traceback(tmp_path, caplog):
    options = {"encoded": [bytes(range(200))], "syntax": "1.2.840.10008.1.2.4.91", "Manufacturer": "Carl Zeiss Meditec"}
    with pytest.raises(UserError, match="Cirrus"):
        made.scan_of(made.dicom(tmp_path / "a.dcm", STACK[:1], **options))
    assert "Traceback" not in caplog.text
