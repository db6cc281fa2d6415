from dataclasses import astuple

import nibabel
import nrrd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from custom_components.errors import UserError
from custom_components.io.masks import read_scan_label, write_scan_mask
from custom_components.io.records import Case, Scan, Spacing
from tests.io import made

STACK = made.retina()
seeded = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@seeded
@given(
    axes=st.permutations(range(3)),
    count=st.integers(1, 9),
    upside_down=st.booleans(),
    with_spacing=st.booleans(),
    signs=st.tuples(*[st.sampled_from([1, -1])] * 3),
)
def test_nifti_in_any_axis_order_gives_one_scan_and_a_mask_on_its_grid(
    tmp_path_factory, axes, count, upside_down, with_spacing, signs
):
    folder, stack = tmp_path_factory.mktemp("nifti"), made.retina((count, 64, 40))
    stored = stack[:, :: -1 if upside_down else 1].transpose(axes)
    affine = np.diag([*(np.array([0.12, 0.004, 0.011])[axes] if with_spacing else np.ones(3)) * signs, 1])
    affine[:3, 3] = 4, -5, 6
    path = made.nifti(folder / "a.nii.gz", stored, affine=affine)
    scan = made.scan_of(path)
    assert np.array_equal(scan.pixels, stack)
    assert (scan.spacing, scan.order, scan.doubts) == (Spacing(4, 11, 120) if with_spacing else Spacing(), None, ())

    mask = (scan.pixels > 205).astype(np.uint8)
    written = write_scan_mask(mask, scan, folder / "mask")
    assert np.array_equal(nibabel.load(written).get_fdata(), stored > 205)
    assert np.allclose(nibabel.load(written).affine, affine)
    assert np.array_equal(read_scan_label(Case("", path, written), scan), mask)


@seeded
@given(
    shape=st.tuples(st.integers(2, 12), st.integers(8, 12), st.integers(8, 12)),
    spacing=st.builds(Spacing, *(st.sampled_from([None, value]) for value in (3.87, 11.4, 123))),
)
def test_a_stack_s_mask_is_width_depth_b_scan_with_only_the_spacing_that_is_known(tmp_path_factory, shape, spacing):
    folder, mask = tmp_path_factory.mktemp("stack"), made.classes(shape)
    scan = Scan(mask, spacing)
    path = write_scan_mask(mask, scan, folder / "v1.2")
    image = nibabel.load(path)
    assert path.name == "v1.2.nii.gz"
    assert np.array_equal(np.asarray(image.dataobj), mask.T)
    axial, lateral, between = ((value or 1000) / 1000 for value in astuple(spacing))
    assert image.header.get_zooms() == pytest.approx((lateral, axial, between))
    assert np.array_equal(read_scan_label(Case("", folder, path), scan), mask)


@pytest.mark.parametrize("spacing", [Spacing(), Spacing(4, 11), Spacing(4, 11, 120)])
def test_a_written_mask_reads_back_with_no_more_spacing_than_its_scan_had(tmp_path, spacing):
    path = write_scan_mask((STACK > 150).astype(np.uint8), Scan(STACK, spacing), tmp_path / "mask")
    assert made.scan_of(path).spacing == spacing


@pytest.mark.parametrize(
    ("sizes", "unit", "spacing", "doubted"),
    [
        ((11, 4, 120), "micron", Spacing(4, 11, 120), False),
        ((11, 4, 120), "unknown", Spacing(4, 11, 120), False),
        ((0.011, 0.004, 0.12), "unknown", Spacing(4, 11, 120), False),
        ((0.011, 0.004, 1), "mm", Spacing(4, 11), False),
        ((1, 1, 1), "micron", Spacing(), False),
        ((11, 4, 120), "mm", Spacing(), True),
        ((0.4, 0.3, 1.5), "mm", Spacing(), True),
    ],
)
def test_nifti_units(tmp_path, sizes, unit, spacing, doubted):
    scan = made.scan_of(made.nifti(tmp_path / "a.nii", STACK.T, sizes, unit))
    assert (scan.spacing, bool(scan.doubts)) == (spacing, doubted)


@pytest.mark.parametrize("voxels", [STACK.T / 255, STACK.T.astype(np.int16), STACK.T[..., None], STACK[0].T])
def test_other_number_types_and_ranks(tmp_path, voxels):
    scan = made.scan_of(made.nifti(tmp_path / "a.NII", voxels))
    assert np.array_equal(scan.pixels, STACK[: len(scan.pixels)])
    assert nibabel.load(write_scan_mask(scan.pixels // 100, scan, tmp_path / "mask")).shape == voxels.shape


def test_stated_spacing_fills_and_overrides_the_header_and_says_so(tmp_path):
    path = made.nifti(tmp_path / "a.nii", STACK.T, (0.011, 0.004, 1))
    scan = made.scan_of(path, spacing=Spacing(axial_um=2, between_um=50))
    assert (scan.spacing, scan.spacing_source) == (Spacing(2, 11, 50), "stated; lateral from the header")
    assert scan.doubts == ("axial_um was stated as 2, but the header says 4",)


def as_nrrd(path, stack):
    header = {"space": "left-posterior-superior", "space directions": np.diag([0.011, 0.004, 0.12])}
    nrrd.write(str(path), stack.T, header | {"space origin": np.array([1.0, 2, 3])})


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.mhd", made.meta_image),
        ("a.mha", lambda path, stack: made.meta_image(path, stack.astype("<u2") * 257, compressed=True)),
        ("a.nrrd", as_nrrd),
        ("a.nhdr", as_nrrd),
    ],
)
def test_meta_image_and_nrrd_keep_their_place_in_space(tmp_path, name, write):
    write(tmp_path / name, STACK)
    scan = made.scan_of(tmp_path)
    assert np.array_equal(scan.pixels, STACK)
    assert scan.spacing == Spacing(4, 11, 120)
    affine = nibabel.load(write_scan_mask(STACK // 100, scan, tmp_path / "mask")).affine
    assert affine[:3] == pytest.approx(np.array([[-0.011, 0, 0, -1], [0, -0.004, 0, -2], [0, 0, 0.12, 3]]))


def test_a_label_saved_in_another_orientation_is_turned_back(tmp_path):
    label = made.classes(STACK.shape)
    path = made.nifti(tmp_path / "a.nii", STACK.T, (-0.011, -0.004, 0.12))
    image = nibabel.load(made.nifti(tmp_path / "b.nii", label.T, (-0.011, -0.004, 0.12)))
    nibabel.save(image.as_reoriented([[2, -1], [0, -1], [1, 1]]), tmp_path / "c.nii")
    assert np.array_equal(read_scan_label(Case("", path, tmp_path / "c.nii"), made.scan_of(path)), label)


@pytest.mark.parametrize(
    ("shape", "sizes", "cause"),
    [
        ((40, 64, 4), (0.011, 0.004, 0.12), "size"),
        ((64, 40, 5), (1, 1, 1), "size"),
        ((40, 64, 5), (0.011, 0.004, 0.06), "spacing"),
        ((40, 64, 5), (-0.011, 0.004, 0.12), "axes"),
    ],
)
def test_a_label_that_disagrees_with_its_scan_names_both(tmp_path, shape, sizes, cause):
    path = made.nifti(tmp_path / "scan.nii", STACK.T, (0.011, 0.004, 0.12))
    label = made.nifti(tmp_path / "label.nii", made.classes(shape), sizes)
    with pytest.raises(UserError, match=rf"label\.nii.*{cause}.*scan\.nii"):
        read_scan_label(Case("", path, label), made.scan_of(path))


def test_voxel_sizes_count_where_the_affine_is_a_placeholder(tmp_path):
    image = nibabel.Nifti1Image(STACK.T, np.eye(4))
    image.header.set_zooms((0.011, 0.004, 0.12))
    nibabel.save(image, tmp_path / "a.nii")
    scan = made.scan_of(tmp_path / "a.nii")
    mask = nibabel.load(write_scan_mask(STACK // 100, scan, tmp_path / "mask"))
    assert scan.spacing == Spacing(4, 11, 120)
    assert (mask.affine.tolist(), mask.header.get_zooms()) == (np.eye(4).tolist(), image.header.get_zooms())


@pytest.mark.parametrize("spacing", [Spacing(), Spacing(4, 11, 120)])
@pytest.mark.parametrize("is_nifti", [False, True])
def test_a_mask_from_here_that_an_editor_reoriented_is_not_read_mirrored(tmp_path, spacing, is_nifti):
    label, scan = made.classes(STACK.shape), Scan(STACK, spacing)
    if is_nifti:
        scan = made.scan_of(write_scan_mask(STACK, scan, tmp_path / "scan"))
    mask = nibabel.load(write_scan_mask(label, scan, tmp_path / "mask"))
    saved = {
        "canonical.nii": nibabel.as_closest_canonical(mask),
        "turned.nii": mask.as_reoriented([[2, -1], [0, 1], [1, 1]]),
        "without_its_affine.nii": nibabel.Nifti1Image(label.T, np.eye(4)),
    }
    for name, image in saved.items():
        nibabel.save(image, tmp_path / name)
        assert np.array_equal(read_scan_label(Case("", tmp_path, tmp_path / name), scan), label), name
