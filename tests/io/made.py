"""Small inputs in each format, laid out as real exports are."""

import io
import struct
import zlib

import nibabel
import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from custom_components.io.listing.cases import list_cases
from custom_components.io.photographs import read_photograph
from custom_components.io.scans import read_scan

NAME, BIRTH = "Surname^Given", "19510203"
OPT, OP = "1.2.840.10008.5.1.4.1.1.77.1.5.4", "1.2.840.10008.5.1.4.1.1.77.1.5.1"


def retina(shape=(5, 64, 40), seed=0):
    """A bright band over a fading choroid, with speckle that makes every B-scan its own."""
    depth = np.linspace(0, 1, shape[1])
    profile = np.select([depth < 0.3, depth < 0.55], [10, 190], 90 * np.exp(-(depth - 0.55) * 6))
    return (profile[:, None] + np.random.default_rng(seed).integers(0, 30, shape)).astype(np.uint8)


def photo(rows=60, columns=90):
    y, x = np.mgrid[:rows, :columns]
    spot = np.exp(-((y / rows - 0.3) ** 2 + (x / columns - 0.7) ** 2) * 40)
    return np.dstack([140 + 100 * spot, 50 + 40 * y / rows + 120 * spot, 20 + 30 * x / columns]).astype(np.uint8)


def disc_label(rows=60, columns=90):
    label = np.zeros((rows, columns), np.uint8)
    label[10:30, 40:55] = 1
    label[14:22, 44:50] = 2
    return label


def classes(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 4, shape, np.uint8)


def picture(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def tiff(path, stack):
    return picture(path, stack[0], save_all=True, append_images=[Image.fromarray(page) for page in stack[1:]])


def folder_of(folder, stack, numbers=None, name="{}.png"):
    for number, pixels in zip(numbers or range(1, len(stack) + 1), stack, strict=True):
        picture(folder / name.format(number), pixels)
    return folder


def nifti(path, voxels, sizes=(1, 1, 1), unit="mm", affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = nibabel.Nifti1Image(voxels, np.diag([*sizes, 1]) if affine is None else affine)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path)
    return path


def meta_image(path, stack, sizes="0.011 0.004 0.12", compressed=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = zlib.compress(stack.tobytes()) if compressed else stack.tobytes()
    local, raw = path.suffix == ".mha", path.with_suffix(".raw")
    header = (
        f"ObjectType = Image\r\nNDims = 3\r\nCompressedData = {compressed}\r\nOffset = 1 2 3\r\n"
        f"ElementSpacing = {sizes}\r\nDimSize = {' '.join(map(str, stack.shape[::-1]))}\r\n"
        f"ElementType = {'MET_UCHAR' if stack.itemsize == 1 else 'MET_USHORT'}\r\n"
        f"ElementDataFile = {'LOCAL' if local else raw.name}\r\n"
    )
    path.write_bytes(header.encode() + (data if local else b""))
    if not local:
        raw.write_bytes(data)
    return path


def item(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def dicom(path, frames, *, encoded=None, syntax=ExplicitVRLittleEndian, **attributes):
    """From (frame, row, column) as OCT, or from the same with RGB as a photograph."""
    colour, bits = frames.ndim == 4, 8 * frames.itemsize
    usual = {
        "SOPClassUID": OP if colour else OPT,
        "SOPInstanceUID": generate_uid(),
        "PatientName": NAME,
        "PatientBirthDate": BIRTH,
        "NumberOfFrames": len(frames),
        "Rows": frames.shape[1],
        "Columns": frames.shape[2],
        "SamplesPerPixel": 3 if colour else 1,
        "PhotometricInterpretation": "RGB" if colour else "MONOCHROME2",
        "PlanarConfiguration": 0,
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": 0,
    }
    dataset = item(**(usual | attributes))
    dataset.add_new("PixelData", "OB" if bits == 8 else "OW", encapsulate(encoded) if encoded else frames.tobytes())
    dataset["PixelData"].is_undefined_length = bool(encoded)
    dataset.file_meta, dataset.preamble = FileMetaDataset(), bytes(128)
    dataset.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path)
    return path


def tomography(path, stack, positions, *, directions=None, spacing=(0.004, 0.011), **attributes):
    """Multi-frame OCT with its geometry in the functional groups."""
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=list(spacing))], FrameAnatomySequence=[item(FrameLaterality="L")]
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[round(float(value), 6) for value in position])],
            PlaneOrientationSequence=[item(ImageOrientationPatient=[*direction, 0, 1, 0])],
        )
        for position, direction in zip(positions, directions or [(1, 0, 0)] * len(stack), strict=True)
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    return dicom(path, stack, **groups, **attributes)


def converted(path, stack, *, spacing=(0.004, 0.011), step=0.12, lines=None, **attributes):
    """As OCT-Converter writes every vendor's scan. `lines` adds each frame's (row, column) pairs on the localizer."""
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=list(spacing), SliceThickness=step)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, round(index * step, 6)])],
            FrameContentSequence=[item(InStackPositionNumber=index + 1, StackID="1")],
        )
        for index in range(len(stack))
    ]
    for frame, line in zip(frames, lines or (), strict=False):
        frame.OphthalmicFrameLocationSequence = [item(ReferenceCoordinates=line)]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    usual = {"Modality": "OPT", "ImageType": ["DERIVED", "SECONDARY"], "Manufacturer": "Topcon", "InstanceNumber": 1}
    return dicom(path, stack.astype(np.uint16), **groups, **(usual | attributes))


def encoded(pixels, kind, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def reflectivity(stack):
    return np.exp(stack / 255 * 8.285 - 8.3) - 2.44e-4


def vol(path, stack, *, pattern=3, eye=b"OS"):
    count, depth, width = stack.shape
    header, own_header = bytearray(2048), 256 + 3 * 4 * width  # each B-scan's header ends in the device's layers
    struct.pack_into("<12s3I3d2I", header, 0, b"HSF-OCT-103", width, count, depth, 0.011, 0.12, 0.004, 6, 4)
    struct.pack_into("<4s8xiI", header, 84, eye, pattern, own_header)
    header[140:153] = NAME.encode()
    b_scans = []
    for index, b_scan in enumerate(stack):
        line = (1, 5 - 0.12 * index, 1 + 0.011 * width, 5 - 0.12 * index)
        b_scans.append(struct.pack("<12sI4d2i", b"HSF-BS-103", own_header, *line, 3, 256).ljust(own_header, b"\0"))
        b_scans.append(reflectivity(b_scan).clip(0).astype("<f4").tobytes())
    path.write_bytes(bytes(header) + bytes(24) + b"".join(b_scans))
    return path


def xml_export(folder, stacks, *, axial_mm=0.004, lateral_mm=0.011):
    """One series for each eye in `stacks`. The pictures' names do not sort in the B-scans' order."""

    def image(eye, kind, name, pixels, line=()):
        picture(folder / name, np.dstack([pixels] * 3))
        points = "".join(f"<{end}><Coord><X>{x:.3f}</X><Y>{y:.3f}</Y></Coord></{end}>" for end, x, y in line)
        return (
            f"<Image><Laterality>{eye}</Laterality><ImageType><Type>{kind}</Type></ImageType>"
            f"<OphthalmicAcquisitionContext><Width>{pixels.shape[1]}</Width><Height>{len(pixels)}</Height>"
            f"<ScaleX>{lateral_mm:.4f}</ScaleX><ScaleY>{axial_mm if line else lateral_mm:.4f}</ScaleY>{points}"
            f"</OphthalmicAcquisitionContext><ImageData><ExamURL>file:///C:\\export\\{name}</ExamURL></ImageData></Image>"
        )

    series = ""
    for eye, stack in stacks.items():
        images = image(eye, "LOCALIZER", f"{eye}ir.tif", photo()[..., 0])
        for index, b_scan in enumerate(stack):
            y, right = 5 - 0.12 * index, 1 + lateral_mm * b_scan.shape[1]
            images += image(eye, "OCT", f"{eye}{99 - index}.tif", b_scan, [("Start", 1, y), ("End", right, y)])
        series += f"<Series><Type>Volume</Type>{images}</Series>"
    path = folder / "export.xml"
    path.write_text(f"<HEDX><BODY><Patient><LastName>{NAME}</LastName><Study>{series}</Study></Patient></BODY></HEDX>")
    return path


def e2e(path, stacks, *, pattern=3, offsets=()):
    """One series for each eye in `stacks`: lines 15° long and 0.3° apart, or a circle of 12° around (2°, 1°).

    `offsets` says how far each B-scan lies to the right and down of its aligned place, and its slope.
    """

    def image(kind, pixels):
        return struct.pack("<5I", 20 + pixels.nbytes, kind, pixels.size, *pixels.shape) + pixels.tobytes()

    records = [(-1, -1, 9, NAME.encode())]
    for series, (eye, stack) in enumerate(stacks.items()):
        records.append((series, -1, 11, struct.pack("<14xs12x", eye.encode())))
        records.append((series, -1, 2**30, image(0x02010201, photo()[:8, :8, 0])))
        for index, b_scan in enumerate(stack):
            mantissa, exponent = np.frexp(reflectivity(b_scan).clip(1e-9))
            codes = ((exponent + 62) * 1024 + np.floor((2 * mantissa - 1) * 1024)).astype("<u2")
            line = (-4, 1, 0, 0) if pattern == 2 else (-7.5, 2 - 0.3 * index, 7.5, 2 - 0.3 * index)
            position = struct.pack("<4x2I4f8xf24x3I2f76x", *codes.shape, *line, 0.004, len(stack), index, pattern, 2, 1)
            records += [(series, 2 * index, 10004, position), (series, 2 * index, 2**30, image(0x02200201, codes))]
        for index, (right, down, slope) in enumerate(offsets):
            records.append((series, 2 * index, 10012, struct.pack("<12xf12xf4xf60x", right, slope, down)))
    path.write_bytes(_e2e_container(records))
    return path


def _e2e_container(records, per_directory=8):
    """Directories of one size, the last partly unused, each before its records and pointing at the one before it."""
    data, previous = bytearray(88), 0
    for first in range(0, len(records), per_directory):
        directory = len(data)
        data += struct.pack("<36s4I", b"MDbDir", per_directory, 0, previous, 0) + bytes(44 * per_directory)
        for slot, (series, slice_id, kind, content) in enumerate(records[first : first + per_directory]):
            own = directory + 52 + 44 * slot
            fields = struct.pack("<4I4i4xI4x", own, len(data), len(content), 0, 1, 1, series, slice_id, kind)
            data[own : own + 44] = fields
            data += b"MDbData".ljust(16, b"\0") + fields + content
        previous = directory
    data[:88] = struct.pack("<36s36s4I", b"CMDb", b"MDbMDir", per_directory, previous, 0, 0)
    return data


def topcon(path, stack, *, mode=2, with_scan=True):
    count, depth, width = stack.shape
    chunks = {b"@PATIENT_INFO_02": NAME.encode(), b"@CAPTURE_INFO_02": bytes([1, mode]).ljust(118, b"\0")}
    if path.suffix == ".fda":
        b_scans = b"".join(struct.pack("<I", len(data)) + data for data in (encoded(b, "JPEG2000") for b in stack))
        chunks[b"@IMG_JPEG"] = struct.pack("<B8x4I", mode, width, depth, count, 0xA02) + b_scans
    else:
        raw = (stack.astype("<u2") * 100 + 9000).tobytes()
        if with_scan:
            chunks[b"@IMG_SCAN_03"] = struct.pack("<B4IxI", mode, width, depth, 16, count, len(raw)) + raw
        other = raw[: 2 * depth * width]
        chunks[b"@IMG_MOT_COMP_03"] = struct.pack("<x4I17xI", width, depth, 16, 1, len(other)) + other
    chunks[b"@PARAM_SCAN_04"] = struct.pack("<12x3d25x", 0.011 * width, 0.12 * count, 4)
    body = b"".join(bytes([len(name)]) + name + struct.pack("<I", len(data)) + data for name, data in chunks.items())
    path.write_bytes(b"FOCT" + path.suffix[1:].upper().encode() + struct.pack("<2I", 1, 1001) + body + b"\0")
    return path


def manifest(folder, text, name="manifest.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def only(source, modality="oct", **stated):
    (case,) = list_cases(source, modality, **stated)
    return case


def scan_of(source, **stated):
    return read_scan(only(source, **stated))


def photograph_of(source, **options):
    return read_photograph(only(source, "fundus"), **options)
