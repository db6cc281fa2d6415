"""Images and masks as 3D Slicer holds them: read by ITK, with the file's own order of pixels, and placed in mm."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from nibabel import orientations

from custom_components.errors import UserError
from custom_components.io.files import PICTURES, VOLUMES, reading, stem, suffix
from custom_components.io.formats.pictures import open_picture, orientation_of, upright
from custom_components.io.formats.volumes import Volume
from custom_components.io.limits import size_text
from custom_components.io.masks import from_file_grid, on_file_grid
from custom_components.io.records import Scan

_UNDOING_TURN = {6: 8, 8: 6}  # every other EXIF orientation undoes itself
_FINEST_DOT_MM = 0.02  # over 1200 dpi, and still far coarser than OCT samples depth
_LPS_TO_RAS = np.diag([-1, -1, 1])


def read_as_viewer(path: Path) -> sitk.Image:
    """ITK takes a picture's dpi for its spacing, ignores EXIF, and leaves DICOM frames in their stored order."""
    try:
        return sitk.ReadImage(path)
    except RuntimeError:
        raise UserError(f"{path}: ITK, which 3D Slicer reads with, cannot open it; save it as PNG or NIfTI.") from None


def mask_for_viewer(mask: np.ndarray, scan: Scan | None, image: Path, shown: sitk.Image) -> sitk.Image:
    """The mask of `image`, lying on `shown`, which is that image in the viewer. A photograph has no `scan`."""
    voxels = on_file_grid(mask, scan)[0] if scan else mask.T
    slices = voxels.reshape((*voxels.shape, 1)[:3]).T
    if scan and scan.stored_at:
        slices = slices[np.argsort(scan.stored_at)]
    turn = _exif_orientation(image)
    slices = np.stack([upright(each, _UNDOING_TURN.get(turn, turn)) for each in slices]).astype(np.uint8)
    _check_size(image, slices.shape[::-1], shown)
    placed = sitk.GetImageFromArray(slices.reshape(shown.GetSize()[::-1]), isVector=False)
    placed.CopyInformation(shown)
    return placed


def mask_from_viewer(label: Volume, scan: Scan | None, image: Path) -> np.ndarray:
    """What `mask_for_viewer` undoes: a label that was drawn on `image` in the viewer, laid out as our masks are."""
    shown, voxels = read_as_viewer(image), label.voxels
    if suffix(image) not in PICTURES:  # Slicer reverses the slices of a volume whose axes are left-handed
        turn = orientations.ornt_transform(orientations.io_orientation(label.affine), _directions(shown))
        voxels = orientations.apply_orientation(voxels, turn)
    _check_size(image, voxels.shape, shown)
    exif = _exif_orientation(image)
    slices = np.stack([upright(each, exif) for each in voxels.T])
    if not scan:
        return slices[0]
    if scan.stored_at:
        slices = slices[list(scan.stored_at)]
    return from_file_grid(slices.T, scan)


@contextmanager
def readable(path: Path) -> Iterator[Path]:
    """Slicer uploads a picture as a volume. This is it as a picture again, or any other file itself."""
    if suffix(path) not in VOLUMES or not _was_a_picture(path):
        yield path
        return
    with TemporaryDirectory() as folder:
        with reading(path):
            image = sitk.ReadImage(path)
            picture = Path(folder, stem(path) + (".tif" if image.GetDepth() > 1 else ".png"))
            sitk.WriteImage(image, picture)
        yield picture


def same_pixels(image: Path, upload: Path) -> bool:
    """Whether `upload` is `image`, as a viewer saves it again."""
    stored, sent = read_as_viewer(image), read_as_viewer(upload)
    a, b = sitk.GetArrayViewFromImage(stored).squeeze(), sitk.GetArrayViewFromImage(sent).squeeze()
    if a.shape == b.shape and suffix(image) in (".jpg", ".jpeg"):
        return bool(np.abs(a - b.astype(np.float32)).mean() < 1)  # decoders differ slightly
    return np.array_equal(a, b) or (stored.GetDepth() > 1 and np.array_equal(a, b[::-1]))


def _was_a_picture(path: Path) -> bool:
    """Whether a volume has colours, or is one slice whose spacing is a picture's dpi and must not be measured with."""
    header = sitk.ImageFileReader()
    header.SetFileName(str(path))
    try:
        header.ReadImageInformation()
    except RuntimeError:
        return False  # our own reader may take it, or will say what is wrong
    across_mm, down_mm = (*header.GetSpacing(), 0)[:2]
    is_8_bit_slice = header.GetPixelID() == sitk.sitkUInt8 and header.GetSize()[2:] in ((), (1,))
    return header.GetNumberOfComponents() > 1 or (is_8_bit_slice and _FINEST_DOT_MM < across_mm == down_mm < 1)


def _exif_orientation(image: Path) -> int:
    if suffix(image) not in PICTURES:
        return 1
    with open_picture(image) as picture:
        return orientation_of(picture)


def _directions(shown: sitk.Image) -> np.ndarray:
    """Where each axis points, as nibabel states it."""
    affine, axes = np.eye(4), shown.GetDimension()
    affine[:axes, :axes] = np.reshape(shown.GetDirection(), (axes, axes))
    affine[:3] = _LPS_TO_RAS @ affine[:3]
    return orientations.io_orientation(affine)


def _check_size(image: Path, size: tuple[int, ...], shown: sitk.Image) -> None:
    expected = (*shown.GetSize(), 1)[:3]
    if size != expected:
        raise UserError(
            f"{image}: the mask is {size_text(size)}, but a viewer reads the image as {size_text(expected)}; check "
            "that they belong together, or save the image as PNG or NIfTI."
        )
