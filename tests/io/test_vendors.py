import numpy as np
import pytest

from custom_components.errors import UserError
from custom_components.io.cases import files_of, list_cases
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
    [(lambda folder, eyes: made.e2e(folder / "a.E2E", eyes), Spacing(4)), (made.xml_export, Spacing(4, 11, 120))],
)
def test_each_series_of_a_container_is_a_case_with_its_own_eye(tmp_path, write, spacing):
    path = write(tmp_path, BOTH_EYES)
    cases = list_cases(tmp_path, "oct", eye="right")
    assert [(case.name, case.series) for case in cases] == [(path.name, 1), (path.name, 2)]
    for case, eye, stack in zip(cases, ("right", "left"), BOTH_EYES.values(), strict=True):
        scan = read_scan(case)
        assert np.array_equal(scan.pixels, stack)
        assert (scan.eye, scan.spacing, scan.order, scan.doubts) == (eye, spacing, "inferior_first", ())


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


def test_a_manifest_that_names_an_export_s_folder_gets_every_series(tmp_path):
    made.xml_export(tmp_path / "visit", BOTH_EYES)
    path = made.manifest(tmp_path, "input\nvisit")
    assert [read_scan(case).eye for case in list_cases(path, "oct")] == ["right", "left"]
    made.vol(tmp_path / "visit/a.vol", STACK)
    assert "its own row" in made.only(path).problem
