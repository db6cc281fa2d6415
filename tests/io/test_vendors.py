import numpy as np
import pytest

from custom_components.errors import UserError
from custom_components.io.listing.cases import files_of, list_cases
from custom_components.io.records import Spacing
from custom_components.io.scans import read_scan
from tests.io import made

STACK = made.retina()
BOTH_EYES = {"R": STACK, "L": made.retina((3, 48, 32), seed=1)}


@pytest.mark.parametrize(
    ("name", "write", "order"), [("a.VOL", made.vol, "inferior_first"), ("a.fda", made.topcon, "superior_first")]
)
def test_a_volume_comes_with_its_spacing_eye_and_order(tmp_path, name, write, order):
    scan = made.scan_of(write(tmp_path / name, STACK))
    assert np.array_equal(scan.pixels, STACK)
    assert (scan.spacing, scan.eye, scan.order, scan.doubts) == (Spacing(4, 11, 120), "left", order, ())


def test_raw_topcon_values_lose_their_noise_floor(tmp_path):
    scan = made.scan_of(made.topcon(tmp_path / "a.fds", STACK))
    assert np.corrcoef(scan.pixels.ravel(), STACK.ravel())[0, 1] > 0.99
    assert (scan.pixels.min(), scan.pixels.max(), scan.spacing) == (0, 255, Spacing(4, 11, 120))


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: made.vol(folder / "a.vol", STACK, pattern=5),
        lambda folder: made.vol(folder / "a.vol", STACK[:1], pattern=2),
        lambda folder: made.e2e(folder / "a.e2e", {"R": STACK}, pattern=5),
        lambda folder: made.topcon(folder / "a.fda", STACK, mode=3),
    ],
)
def test_radial_and_circle_scans_are_not_volumes(tmp_path, write):
    scan = made.scan_of(write(tmp_path))
    assert (scan.raster, scan.spacing.between_um, scan.order) == (False, None, None)


@pytest.mark.parametrize(
    ("write", "spacing"),
    [
        (lambda folder, eyes: made.e2e(folder / "a.E2E", eyes), lambda width: Spacing(4, 4400 / width, 88)),
        (made.xml_export, lambda _: Spacing(4, 11, 120)),
    ],
)
def test_each_series_of_a_container_is_a_case_with_its_own_eye(tmp_path, write, spacing):
    path = write(tmp_path, BOTH_EYES)
    cases = list_cases(tmp_path, "oct", eye="right")
    assert [(case.name, case.series) for case in cases] == [(path.name, 1), (path.name, 2)]
    for case, eye, stack in zip(cases, ("right", "left"), BOTH_EYES.values(), strict=True):
        scan = read_scan(case)
        assert np.array_equal(scan.pixels, stack)
        assert (scan.eye, scan.order, scan.doubts) == (eye, "inferior_first", ())
        assert scan.spacing == spacing(stack.shape[2])


def test_e2e_sizes_are_said_to_be_nominal_and_a_circle_has_its_circumference(tmp_path):
    assert "nominal 4.4 mm per 15°" in made.scan_of(made.e2e(tmp_path / "a.e2e", {"R": STACK})).spacing_source
    circle = made.scan_of(made.e2e(tmp_path / "b.e2e", {"R": STACK[:1]}, pattern=2))
    assert circle.spacing.lateral_um == pytest.approx(np.pi * 12 * 4400 / 15 / 40, rel=1e-5)


def test_the_scales_that_xml_rounds_are_restored(tmp_path):
    path = made.xml_export(tmp_path, {"R": made.retina((2, 16, 1024))}, axial_mm=0.00387167, lateral_mm=0.00566)
    assert "<ScaleX>0.0057</ScaleX><ScaleY>0.0039</ScaleY>" in path.read_text()
    spacing = made.scan_of(path).spacing
    assert (spacing.axial_um, spacing.lateral_um) == pytest.approx((3.87167, 5.66), abs=0.001)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig"])
def test_an_accent_in_the_patient_s_name_does_not_stop_an_xml_export(tmp_path, encoding):
    path = made.xml_export(tmp_path, {"L": STACK})
    path.write_text(path.read_text().replace(made.NAME, "René"), encoding=encoding)
    assert np.array_equal(made.scan_of(tmp_path).pixels, STACK)


def test_an_xml_export_may_state_the_eye_for_the_series_alone(tmp_path):
    path, eye = made.xml_export(tmp_path, {"L": STACK}), "<Laterality>L</Laterality>"
    path.write_text(path.read_text().replace(eye, "").replace("<Series>", f"<Series>{eye}"))
    assert made.scan_of(path).eye == "left"


@pytest.mark.parametrize(("mode", "raster", "lateral_um"), [(0, True, 11), (1, False, 11 * np.pi)])
def test_a_topcon_line_is_a_b_scan_and_a_circle_has_its_circumference(tmp_path, mode, raster, lateral_um):
    scan = made.scan_of(made.topcon(tmp_path / "a.fda", STACK[:1], mode=mode))
    assert (scan.raster, scan.spacing.lateral_um) == (raster, pytest.approx(lateral_um, rel=1e-5))


def test_topcon_s_motion_compensation_pictures_do_not_stand_in_for_the_scan(tmp_path):
    with pytest.raises(UserError, match="holds no B-scans"):
        made.scan_of(made.topcon(tmp_path / "a.fds", STACK, with_scan=False))


def test_a_manifest_picks_a_series(tmp_path):
    made.e2e(tmp_path / "a.e2e", BOTH_EYES)
    path = made.manifest(tmp_path, "input,series,label\na.e2e,2,\na.e2e,3,\na.e2e,,a.nii")
    second, third, ambiguous = list_cases(path, "oct")
    assert read_scan(second).eye == "left"
    assert "holds 2" in third.problem
    assert "`series` column" in ambiguous.problem


def test_an_xml_export_depends_on_its_pictures(tmp_path):
    case = made.only(made.xml_export(tmp_path, {"R": STACK}))
    assert set(files_of(case)) == set(tmp_path.iterdir())
    (tmp_path / "R97.tif").unlink()
    with pytest.raises(UserError, match=r"R97\.tif.*not found"):
        read_scan(case)


def test_a_cirrus_cube_is_turned_upright_and_gets_no_spacing(tmp_path):
    stack = made.retina((3, 1024, 20))
    path = tmp_path / "P1_Macular Cube 20x3_1-2-2020_10-11-12_OS_sn1_cube_z.img"
    path.write_bytes(stack[:, ::-1, ::-1].tobytes())
    scan = made.scan_of(path)
    assert np.array_equal(scan.pixels, stack)
    assert (scan.spacing, scan.eye, scan.eye_source, scan.order) == (Spacing(), "left", "file name", None)
    path.write_bytes(stack[:2].tobytes())
    with pytest.raises(UserError, match="truncated"):
        made.scan_of(path)


@pytest.mark.parametrize("name", ["P1 6x6 mm_Macular Cube 20x3", "12x12mm_Cube 20x3", "P1x2_MacularCube20x3"])
def test_other_sizes_in_a_cirrus_name_are_not_the_cube_s(tmp_path, name):
    path = tmp_path / f"{name}_OD_sn1_cube_z.img"
    path.write_bytes(made.retina((3, 1024, 20)).tobytes())
    assert made.scan_of(path).pixels.shape == (3, 1024, 20)


def test_a_cirrus_flow_cube_is_refused(tmp_path):
    path = tmp_path / "P1_Angiography 20x3_OD_sn1_FlowCube_z.img"
    path.write_bytes(made.retina((3, 1024, 20)).tobytes())
    with pytest.raises(UserError, match="flow cube"):
        made.scan_of(path)


def test_a_manifest_that_names_an_export_s_folder_gets_every_series(tmp_path):
    made.xml_export(tmp_path / "visit", BOTH_EYES)
    path = made.manifest(tmp_path, "input\nvisit")
    assert [read_scan(case).eye for case in list_cases(path, "oct")] == ["right", "left"]
    made.vol(tmp_path / "visit/a.vol", STACK)
    assert "its own row" in made.only(path).problem
