import struct
import tracemalloc
import zlib

import nibabel
import nrrd
import numpy as np
import pytest

from custom_components.errors import UserError
from custom_components.io.listing.inventory import COLUMNS, inventory
from tests.io import made

STACK = made.retina()
WRITERS = {
    "a.jpg": lambda path: made.picture(path, STACK[0]),
    "a.png": lambda path: made.picture(path, STACK[0]),
    "a.bmp": lambda path: made.picture(path, STACK[0]),
    "a.tif": lambda path: made.tiff(path, STACK),
    "a.dcm": lambda path: made.dicom(path, STACK),
    "a.nii.gz": lambda path: made.nifti(path, STACK.T),
    "a.mha": lambda path: made.meta_image(path, STACK, compressed=True),
    "a.nrrd": lambda path: nrrd.write(str(path), STACK.T),
    "a.vol": lambda path: made.vol(path, STACK),
    "a.e2e": lambda path: made.e2e(path, {"R": STACK}),
    "a.fda": lambda path: made.topcon(path, STACK),
    "a.fds": lambda path: made.topcon(path, STACK),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_anywhere_is_refused_in_one_line(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    data = path.read_bytes()
    for length in np.linspace(0, 0.97 * len(data), 24, dtype=int):
        path.write_bytes(data[:length])
        with pytest.raises(UserError, match="empty|truncated|damaged") as refusal:
            made.scan_of(path)
        assert name in str(refusal.value)
        assert "\n" not in str(refusal.value)


@pytest.mark.filterwarnings("ignore")
def test_a_tiff_cut_between_its_pages_is_not_a_shorter_volume(tmp_path):
    import tifffile

    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK)  # puts every page's directory but the first at the end
    data = path.read_bytes()
    with tifffile.TiffFile(path) as file:
        start = file.pages[1].offset
    for length in range(start, len(data) - 40, 13):
        path.write_bytes(data[:length])
        with pytest.raises(UserError, match="truncated"):
            made.scan_of(path)


def huge_png(path, side):
    data = made.encoded(STACK[0], "PNG")
    header = b"IHDR" + struct.pack(">2I", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def huge_nifti(path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    path.write_bytes(header.binaryblock + bytes(100))


HUGE = {
    "a.png": lambda path: huge_png(path, 9000),
    "b.png": lambda path: huge_png(path, 60000),
    "a.dcm": lambda path: made.dicom(path, STACK, Rows=2000, Columns=2000, NumberOfFrames=2000),
    "a.nii": huge_nifti,
    "a.mha": lambda path: path.write_text("DimSize = 2000 2000 2000\nElementDataFile = LOCAL\n"),
    "a.nrrd": lambda path: path.write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2000 2000 2000\n\n"),
    "a.vol": lambda path: path.write_bytes(b"HSF-OCT-103\0" + struct.pack("<3I", 2000, 2000, 2000) + bytes(2048)),
    "a.fda": lambda path: path.write_bytes(
        b"FOCT" + bytes(11) + b"\x09@IMG_JPEG" + struct.pack("<IB8x4I", 25, 2, 2000, 2000, 2000, 0) + b"\0"
    ),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_file_past_the_limit_is_refused_from_its_header(tmp_path, name):
    HUGE[name](tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="past the limit"):
            (made.photograph_of if "png" in name else made.scan_of)(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_the_inventory_says_what_each_file_is_and_no_patient_s_name(tmp_path):
    for name in ("a.vol", "a.e2e", "a.fda", "a.dcm", "a.png"):
        WRITERS[name](tmp_path / name)
    made.vol(tmp_path / "star.vol", STACK, pattern=5)
    made.dicom(tmp_path / "ir.dcm", STACK[:1], SOPClassUID=made.OP)
    made.xml_export(tmp_path / "xml", {"R": STACK})
    made.folder_of(tmp_path / "photos", [made.photo()] * 3)
    made.folder_of(tmp_path / "stack", made.retina((25, 64, 40)))
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "a.dcm").read_bytes()[:900])
    (tmp_path / "other.oct").write_bytes(b"0")

    rows = {row["input"]: row for row in inventory(tmp_path)}
    assert {name: row["kind"] for name, row in rows.items()} == {
        **dict.fromkeys(["a.vol", "a.e2e", "a.fda", "a.dcm", "xml/export.xml", "stack"], "volume"),
        **dict.fromkeys(["photos/1.png", "photos/2.png", "photos/3.png"], "photograph"),
        **{"a.png": "B-scan", "star.vol": "radial or circle scan", "ir.dcm": "localizer or grey photograph"},
        **{"cut.dcm": None, "other.oct": None},
    }
    assert [rows["a.vol"][key] for key in ("size", "eye", "between_um", "status")] == ["40 × 64 × 5", "left", 120, "ok"]
    assert (rows["cut.dcm"]["status"], rows["other.oct"]["status"]) == ("failed", "failed")
    assert all(tuple(row) == COLUMNS for row in rows.values())
    assert "Surname" not in str(rows)
    assert made.BIRTH not in str(rows)


def test_the_inventory_checks_labels_and_keeps_a_missing_file_s_row(tmp_path):
    made.picture(tmp_path / "a.png", made.photo())
    made.picture(tmp_path / "b.png", made.disc_label() * 7)
    wrong, missing = inventory(made.manifest(tmp_path, "input,label\na.png,b.png\ngone.png,"))
    assert "unknown values 7, 14" in wrong["reason"]
    assert "not found" in missing["reason"]
