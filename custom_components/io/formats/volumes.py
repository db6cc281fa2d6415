"""NIfTI, NRRD and MetaImage files as arrays in their own axis order, fastest axis first."""

import bz2
import gzip
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from custom_components.errors import UserError
from custom_components.io.files import reading, suffix
from custom_components.io.limits import check_volume_size, read_exactly, size_text
from custom_components.io.records import Grid

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_MM_PER_UNIT = {"mm": 1.0, "micron": 1e-3, "meter": 1e3}
_NRRD_UNITS = {"mm": "mm", "um": "micron", "µm": "micron", "micron": "micron", "microns": "micron", "m": "meter"}
_NRRD_PACKINGS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_WIDEST_VOXEL = 8  # bytes
_META_TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_ULONG": "u4",
    "MET_LONG": "i4",
    "MET_ULONG_LONG": "u8",
    "MET_LONG_LONG": "i8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}


@dataclass(frozen=True)
class Volume:
    """A file's voxels with three axes, its own `shape`, and its RAS+ affine in `unit`, as NIfTI names units."""

    voxels: np.ndarray
    shape: tuple[int, ...]
    affine: np.ndarray
    unit: str = "unknown"
    description: str = ""
    zooms: tuple[float, ...] = ()

    @property
    def steps(self) -> np.ndarray:
        """The voxel's size by the affine or, where that is a placeholder, by NIfTI's other field for it."""
        steps = np.linalg.norm(self.affine[:3, :3], axis=0)
        return np.array((*self.zooms, 1, 1, 1)[:3], float) if np.allclose(steps, 1) else steps

    def grid(self, axes: tuple[int, int, int]) -> Grid:
        """Its grid, given the axes that are B-scan, depth and width."""
        return Grid(self.shape, axes, self.affine, self.steps, self.unit)


def read_volume(path: Path) -> Volume:
    """Reads one of the three formats, by suffix."""
    with reading(path):
        kind = suffix(path)
        return (_read_nifti if ".nii" in kind else _read_meta_image if ".mh" in kind else _read_nrrd)(path)


def voxel_sizes_mm(sizes: np.ndarray, unit: str) -> list[float | None]:
    """The step along each axis, or None for a library's placeholder of 1. Unnamed units are mm or µm by their size."""
    if np.allclose(sizes, 1):
        return [None] * 3
    scale = _MM_PER_UNIT.get(unit, 1.0 if sizes.min() < 0.2 else 1e-3)
    return [None if np.isclose(size, 1) and unit != "micron" else float(size * scale) for size in sizes]


def data_file(path: Path) -> Path:
    """Where the voxels are: beside a .mhd or .nhdr header, else in the file itself."""
    if suffix(path) not in (".mhd", ".nhdr"):
        return path
    with reading(path), path.open("rb") as file:
        if suffix(path) == ".mhd":
            name = _meta_header(file)["ElementDataFile"]
        else:
            import nrrd

            header = nrrd.read_header(file)
            name = header.get("data file", header.get("datafile", "LOCAL"))
    return path if name.upper() == "LOCAL" else path.parent / name


def _three_axes(path: Path, shape: tuple[int, ...]) -> tuple[int, ...]:
    check_volume_size(path, shape)
    if len(shape) < 2 or math.prod(shape[3:]) != 1:
        raise UserError(f"{path}: its shape is {size_text(shape)}; save one grey channel with two or three axes.")
    return (*shape, 1)[:3]


def _read_nifti(path: Path) -> Volume:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    shape = _three_axes(path, image.shape)
    if image.get_data_dtype().kind not in "uif":
        raise UserError(f"{path}: its voxels are colours or complex numbers; save one grey channel.")
    stored = image.dataobj
    file: Any
    with nibabel.openers.ImageOpener(str(path)) as file:  # nibabel would fill all that a cut file's header claims
        file.seek(stored.offset)
        data = read_exactly(file, math.prod(shape) * stored.dtype.itemsize)
    unscaled = np.frombuffer(data, stored.dtype).reshape(shape, order="F")
    voxels = nibabel.volumeutils.apply_read_scaling(unscaled, stored.slope, stored.inter)
    description = image.header["descrip"].item().decode(errors="replace")
    unit, _ = image.header.get_xyzt_units()
    return Volume(voxels, image.shape, image.affine, unit, description, image.header.get_zooms())


def _read_nrrd(path: Path) -> Volume:
    import nrrd

    header = nrrd.read_header(str(path))
    _three_axes(path, tuple(map(int, header["sizes"])))  # before the voxels are read
    return nrrd_volume(path, nrrd_voxels(path), header)


def nrrd_voxels(path: Path) -> np.ndarray:
    """pynrrd unpacks all that a file holds before it compares that with the header, so the length is checked first."""
    import nrrd

    with path.open("rb") as file:
        header = nrrd.read_header(file)
        start = file.tell() if data_file(path) == path else 0
    check_volume_size(path, header["sizes"])
    if unpack := _NRRD_PACKINGS.get(header["encoding"]):
        with data_file(path).open("rb") as file:
            file.seek(start)
            unpacked = unpack(file)
            unpacked.seek(_WIDEST_VOXEL * math.prod(map(int, header["sizes"])))
            if unpacked.read(1):
                raise ValueError("it holds more voxels than its header says")
    return nrrd.read(str(path))[0]


def nrrd_volume(path: Path, voxels: np.ndarray, header: Mapping[str, Any]) -> Volume:
    """Voxels with the geometry of their NRRD header."""
    stored = voxels.shape
    steps = header.get("space directions", np.diag(np.nan_to_num(header.get("spacings", [1] * len(stored)), nan=1)))
    affine = _affine(np.array(steps, float), header.get("space origin", ()))
    if header.get("space", "").lower() not in ("right-anterior-superior", "ras"):
        is_las = header.get("space", "").lower() in ("left-anterior-superior", "las")
        affine = (np.diag([-1.0, 1, 1, 1]) if is_las else _LPS_TO_RAS) @ affine
    unit = _NRRD_UNITS.get(header.get("space units", header.get("units", [""]))[0], "unknown")
    return Volume(voxels.reshape(_three_axes(path, stored)), stored, affine, unit)


def _read_meta_image(path: Path) -> Volume:
    with path.open("rb") as file:
        header = _meta_header(file)
        start = file.tell()

    def numbers(*keys: str) -> np.ndarray:
        return np.array(next((header[key] for key in keys if key in header), "").split(), float)

    stored = tuple(map(int, numbers("DimSize")))
    channels = int(header.get("ElementNumberOfChannels", 1))
    shape = _three_axes(path, stored if channels == 1 else (*(*stored, 1)[:3], channels))
    big_endian = header.get("BinaryDataByteOrderMSB", header.get("ElementByteOrderMSB", "")).lower() == "true"
    dtype = np.dtype((">" if big_endian else "<") + _META_TYPES[header["ElementType"]])
    size = math.prod(shape) * dtype.itemsize

    source = data_file(path)
    with reading(source), source.open("rb") as file:
        skip = int(header.get("HeaderSize", 0))
        file.seek(source.stat().st_size - size if skip < 0 else skip or (start if source == path else 0))
        compressed = header.get("CompressedData", "").lower() == "true"
        data = zlib.decompressobj().decompress(file.read(), size) if compressed else read_exactly(file, size)
        if len(data) < size:
            raise EOFError(f"{len(data)} of {size} bytes")

    axes = numbers("TransformMatrix", "Orientation", "Rotation")
    steps = axes.reshape(len(stored), -1) if axes.size else np.eye(len(stored))
    if (sizes := numbers("ElementSpacing", "ElementSize")).size:
        steps = steps * sizes[:, None]
    affine = _LPS_TO_RAS @ _affine(steps, numbers("Offset", "Position", "Origin"))
    return Volume(np.frombuffer(data, dtype).reshape(shape, order="F"), stored, affine)


def _meta_header(file: BinaryIO) -> dict[str, str]:
    header: dict[str, str] = {}
    while "ElementDataFile" not in header:
        key, equals, value = (line := file.readline(4096).decode()).partition("=")
        if not line or (line.strip() and not equals):
            raise ValueError("no MetaImage header")
        header[key.strip()] = value.strip()
    return header


def _affine(steps: np.ndarray, origin: Any) -> np.ndarray:
    """From one step vector a row, in two or three dimensions."""
    affine, steps, origin = np.eye(4), steps[:3, :3], np.asarray(origin, float)[:3]
    affine[: steps.shape[1], : len(steps)] = steps.T
    affine[: len(origin), 3] = origin
    return affine
