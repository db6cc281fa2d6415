"""Whatever happens to a file, our own parsers give a scan or a one-line refusal, in bounded memory and time."""

import gzip
import re
import signal
import struct
import tracemalloc
from contextlib import contextmanager
from itertools import chain

import nibabel
import numpy as np
import pytest

from custom_components.errors import UserError
from custom_components.io.facts import SPACING_RANGES_UM, known
from custom_components.io.listing.cases import list_cases
from custom_components.io.scans import read_scan
from tests.io import made

STACK = made.retina((3, 12, 10))  # small, so that most changes hit a header
CHANGES = 150
MAX_BYTES, MAX_CPU_SECONDS = 30e6, 60
# Values at the edges of a field, and sizes that pass the limits but that the file does not hold.
NUMBERS = (0, 1, 255, 4000, 60_000, 3_000_000, 2**31 - 1, 2**32 - 1)
FIELDS = [
    *(struct.pack("<I", number) for number in NUMBERS),
    *(struct.pack(kind, number) for kind in ("<f", "<d") for number in (np.nan, np.inf, -1e38)),
]
WORDS = [*(str(number).encode() for number in NUMBERS), b"-1", b"", b"nan", b"inf", b"1e300"]


def cirrus(folder):
    path = folder / "Macular Cube 10x3_OD_cube_z.img"
    path.write_bytes(made.retina((3, 1024, 10)).tobytes())
    return path


WRITERS = {
    "vol": lambda folder: made.vol(folder / "a.vol", STACK),
    "xml": lambda folder: made.xml_export(folder, {"R": STACK}),
    "e2e": lambda folder: made.e2e(folder / "a.e2e", {"R": STACK}, offsets=[(1, 2, 0.1)] * 3),
    "fda": lambda folder: made.topcon(folder / "a.fda", STACK),
    "fds": lambda folder: made.topcon(folder / "a.fds", STACK),
    "img": cirrus,
    "mhd": lambda folder: made.meta_image(folder / "a.mhd", STACK),
    "mha": lambda folder: made.meta_image(folder / "a.mha", STACK, compressed=True),
}


@contextmanager
def capped():
    previous = signal.signal(signal.SIGPROF, lambda *_: pytest.fail("the reader hangs"))
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MAX_BYTES
    finally:
        tracemalloc.stop()
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def scans_in(path, data):
    """The series in these bytes that are not refused."""
    path.write_bytes(data)
    scans = []
    with capped():
        for case in list_cases(path, "oct"):
            try:
                scans.append(read_scan(case))
            except UserError as refusal:
                assert str(path.parent) in str(refusal)
                assert "\n" not in str(refusal)
                assert not isinstance(refusal.__cause__, MemoryError)
    return scans


def altered(data, random, *, is_text):
    """With one number replaced: a run of digits in text, else the bytes from one that is in use."""
    if is_text:
        start, end = random.choice([number.span() for number in re.finditer(rb"[\d.]+", data)])
        return data[:start] + WORDS[random.integers(len(WORDS))] + data[end:]
    used = np.flatnonzero(np.frombuffer(data, np.uint8))
    start = used[int(len(used) * random.random() ** 3)]  # mostly near the start, where the sizes are
    field = FIELDS[random.integers(len(FIELDS))]
    return data[:start] + field + data[start + len(field) :]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cut_file_is_refused_or_gives_the_whole_scan(tmp_path, kind):
    path = WRITERS[kind](tmp_path)
    data, whole = path.read_bytes(), made.scan_of(path)
    for length in (*np.random.default_rng(0).integers(len(data), size=40), *range(len(data) - 8, len(data))):
        for scan in scans_in(path, data[:length]):
            assert np.array_equal(scan.pixels, whole.pixels)
            assert (scan.spacing, scan.eye, scan.order) == (whole.spacing, whole.eye, whole.order)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind != "img"])  # which has no header
def test_an_altered_file_is_refused_or_gives_a_well_formed_scan(tmp_path, kind):
    path, random = WRITERS[kind](tmp_path), np.random.default_rng(0)
    data = path.read_bytes()
    made.scan_of(path)  # imports and tables do not count against the cap
    found = [scans_in(path, altered(data, random, is_text=kind in ("xml", "mhd", "mha"))) for _ in range(CHANGES)]
    assert any(found) and not all(found)
    for scan in chain(*found):
        assert (scan.pixels.dtype, scan.pixels.ndim) == (np.uint8, 3)
        for key, value in known(scan.spacing).items():
            assert SPACING_RANGES_UM[key][0] <= value <= SPACING_RANGES_UM[key][1]


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_cut_nifti_costs_no_more_than_it_holds(tmp_path, name):
    header = nibabel.Nifti1Header()
    header.set_data_shape((400, 400, 400))
    with nibabel.openers.ImageOpener(tmp_path / name, "wb") as file:
        file.write(header.binaryblock + bytes(1000))
    assert not scans_in(tmp_path / name, (tmp_path / name).read_bytes())


def test_a_nrrd_that_unpacks_to_more_than_its_header_says_is_refused_unread(tmp_path):
    header = b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 10 12 3\nencoding: gzip\n\n"
    assert scans_in(tmp_path / "a.nrrd", header + gzip.compress(STACK.tobytes()))
    assert not scans_in(tmp_path / "a.nrrd", header + gzip.compress(bytes(int(2 * MAX_BYTES)), 1))
