import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from custom_components.errors import UserError
from custom_components.io.masks import read_photograph_label, read_scan_label
from custom_components.io.records import Case, Photograph, Scan
from tests.io import made

STACK = made.retina((6, 64, 40))
LABEL = made.classes(STACK.shape)
RGB = np.stack([STACK] * 3, axis=-1)


def imagej(path, pixels, axes="ZYX", **options):
    tifffile.imwrite(path, pixels, imagej=True, byteorder=">", metadata={"axes": axes}, **options)


def by_pillow(path, stack, mode="L", **options):
    first, *others = (Image.fromarray(page).convert(mode) for page in stack)
    first.save(path, save_all=True, append_images=others, **options)


def page_by_page(path, stack):
    with tifffile.TiffWriter(path) as file:
        for page in stack:
            file.write(page)


def with_thumbnail(path, stack):
    with tifffile.TiffWriter(path) as file:
        file.write(stack)
        file.write(stack[0, ::4, ::4], subfiletype=1)


def label_of(path):
    return read_scan_label(Case("", path.parent, path), Scan(STACK))


FORMS = {
    "slices": imagej,
    "frames": lambda path, stack: imagej(path, stack, "TYX"),
    "no axes named": lambda path, stack: tifffile.imwrite(path, stack, imagej=True),
    "one directory": lambda path, stack: imagej(path, stack, truncate=True),
    "one directory, 16 bits": lambda path, stack: imagej(path, stack.astype(np.uint16), truncate=True),
    "one directory, RGB": lambda path, stack: imagej(path, np.stack([stack] * 3, -1), "ZYXS", truncate=True),
    "OME": lambda path, stack: tifffile.imwrite(path, stack, ome=True, metadata={"axes": "ZYX"}),
    "BigTIFF in tiles": lambda path, stack: tifffile.imwrite(path, stack, bigtiff=True, tile=(16, 16)),
    "int64": lambda path, stack: tifffile.imwrite(path, stack.astype(np.int64), compression="zlib"),
    "float64": lambda path, stack: tifffile.imwrite(path, stack.astype(np.float64)),
    "page by page": page_by_page,
    "thumbnail": with_thumbnail,
    "palette": lambda path, stack: by_pillow(path, stack, "P"),
    **{
        name: lambda path, stack, name=name: by_pillow(path, stack, compression=name)
        for name in ("tiff_lzw", "packbits", "tiff_adobe_deflate", "lzma")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_stack_gives_the_same_scan_and_label(tmp_path, form):
    FORMS[form](tmp_path / "scan.tif", STACK)
    FORMS[form](tmp_path / "label.tif", LABEL)
    assert np.array_equal(made.scan_of(tmp_path / "scan.tif").pixels, STACK)
    assert np.array_equal(label_of(tmp_path / "label.tif"), LABEL)


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr"])
def test_jpeg_pages(tmp_path, mode):
    by_pillow(tmp_path / "a.tif", STACK, mode, compression="jpeg", quality=100)
    assert np.abs(made.scan_of(tmp_path).pixels - STACK.astype(int)).max() <= 2


def test_each_page_in_16_bit_colour_is_its_own(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tif"), list(RGB.astype(np.uint16) * 257))
    assert np.array_equal(made.scan_of(tmp_path).pixels, STACK)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_b_scan_is_turned_as_a_viewer_turns_it(tmp_path, orientation, compression):
    exif = Image.Exif()
    exif[274] = orientation
    path = made.picture(tmp_path / "a.tif", STACK[0], exif=exif, compression=compression)
    with Image.open(made.picture(tmp_path / "a.png", STACK[0], exif=exif)) as image:
        assert np.array_equal(made.scan_of(path).pixels[0], ImageOps.exif_transpose(image))


@pytest.mark.parametrize(
    ("shape", "axes", "options", "held"),
    [
        ((3, 2), "ZCYX", {"imagej": True}, "3 slices × 2 channels"),
        ((3, 2), "ZCYX", {"imagej": True, "truncate": True}, "3 slices × 2 channels"),
        ((2, 3), "TZYX", {"imagej": True}, "2 time points × 3 slices"),
        ((2,), "CYX", {"imagej": True}, "2 channels"),
        ((2, 3), "CZYX", {"ome": True, "photometric": "minisblack"}, "2 channels × 3 slices"),
    ],
)
def test_channels_and_time_points_are_never_b_scans(tmp_path, shape, axes, options, held):
    pixels = STACK[: np.prod(shape)].reshape(*shape, 64, 40)
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata={"axes": axes}, **options)
    with pytest.raises(UserError, match=f"hyperstack of {held};"):
        made.scan_of(tmp_path)


def test_two_volumes_in_one_file_are_not_joined(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for _ in range(2):
            file.write(STACK, metadata={"axes": "ZYX"})
    with pytest.raises(UserError, match="several stacks"):
        made.scan_of(tmp_path)


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"truncate": True}])
def test_a_stack_that_is_cut_short_is_not_a_shorter_one(tmp_path, options, caplog):
    tifffile.imwrite(tmp_path / "a.tif", STACK, metadata={"axes": "ZYX"}, **options)
    data = (tmp_path / "a.tif").read_bytes()
    for length in range(100, len(data) - 100, 397):
        (tmp_path / "a.tif").write_bytes(data[:length])
        with pytest.raises(UserError, match="truncated"):
            made.scan_of(tmp_path)
    assert not caplog.records


@pytest.mark.parametrize("truncate", [False, True])
def test_too_many_b_scans_are_refused(tmp_path, truncate):
    imagej(tmp_path / "a.tif", np.zeros((4097, 8, 9), np.uint8), truncate=truncate)
    with pytest.raises(UserError, match="past the limit"):
        made.scan_of(tmp_path)


def test_a_page_past_the_limit_is_refused_from_its_header(tmp_path):
    imagej(tmp_path / "a.tif", STACK[0], "YX")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(9000)
    with pytest.raises(UserError, match="past the limit"):
        made.scan_of(tmp_path)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_white_is_zero_gives_a_label_its_stored_values_and_a_scan_its_looks(tmp_path, compression):
    for name, stored in {"label.tif": LABEL, "scan.tif": 255 - STACK}.items():
        by_pillow(tmp_path / name, stored, compression=compression)
        with tifffile.TiffFile(tmp_path / name, mode="r+") as file:
            for page in file.pages:
                page.tags["PhotometricInterpretation"].overwrite(0)
    assert np.array_equal(label_of(tmp_path / "label.tif"), LABEL)
    assert np.array_equal(made.scan_of(tmp_path / "scan.tif").pixels, STACK)


def test_a_photograph_s_labels_as_int64_and_as_fax_compressed_bits(tmp_path):
    label, photograph = made.disc_label(), Photograph(made.photo(), (60, 90))
    tifffile.imwrite(tmp_path / "int64.tif", label.astype(np.int64))
    disc = made.picture(tmp_path / "disc.tif", label > 0, compression="group4")
    cup = made.picture(tmp_path / "cup.tif", label > 1, compression="tiff_ccitt")
    for case in (Case("", tmp_path, tmp_path / "int64.tif"), Case("", tmp_path, disc, cup_label=cup)):
        assert np.array_equal(read_photograph_label(case, photograph), label)
