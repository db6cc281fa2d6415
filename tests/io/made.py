"""Small inputs in each format, written from the formats' descriptions."""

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

from custom_components.io.cases import list_cases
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


def encoded(pixels, kind, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def reflectivity(stack):
    return np.exp(stack / 255 * 8.285 - 8.3) - 2.44e-4


def vol(path, stack, *, pattern=3, eye=b"OS"):
    count, depth, width = stack.shape
    header = bytearray(2048)
    struct.pack_into("<12s3I3d2I", header, 0, b"HSF-OCT-103", width, count, depth, 0.011, 0.12, 0.004, 6, 4)
    struct.pack_into("<4s8xiI", header, 84, eye, pattern, 256)
    header[140:153] = NAME.encode()
    b_scans = [
        struct.pack("<12xI4d", 256, 1, 5 - 0.12 * index, 7, 5 - 0.12 * index).ljust(256, b"\0")
        + reflectivity(b_scan).clip(0).astype("<f4").tobytes()
        for index, b_scan in enumerate(stack)
    ]
    path.write_bytes(bytes(header) + bytes(24) + b"".join(b_scans))
    return path


def xml_export(folder, stacks):
    """One series for each eye in `stacks`. The pictures' names do not sort in the B-scans' order."""

    def image(kind, name, y):
        points = "".join(f"<{end}><Coord><X>{x}</X><Y>{y}</Y></Coord></{end}>" for end, x in (("Start", 1), ("End", 7)))
        return (
            f"<Image><ImageType><Type>{kind}</Type></ImageType><OphthalmicAcquisitionContext><ScaleX>0.011</ScaleX>"
            f"<ScaleY>0.004</ScaleY>{points}</OphthalmicAcquisitionContext>"
            f"<ImageData><ExamURL>file:///C:\\export\\{name}</ExamURL></ImageData></Image>"
        )

    series = ""
    for eye, stack in stacks.items():
        images = image("LOCALIZER", picture(folder / f"{eye}ir.tif", photo()[..., 0]).name, 0)
        for index, b_scan in enumerate(stack):
            images += image("OCT", picture(folder / f"{eye}{99 - index}.tif", b_scan).name, 5 - 0.12 * index)
        series += f"<Series><Type>Volume</Type><Laterality>{eye}</Laterality>{images}</Series>"
    path = folder / "export.xml"
    path.write_text(f"<HEDX><BODY><Patient><LastName>{NAME}</LastName><Study>{series}</Study></Patient></BODY></HEDX>")
    return path


def e2e(path, stacks, *, pattern=3):
    """One series for each eye in `stacks`."""
    records = [(-1, -1, 9, NAME.encode())]
    for series, (eye, stack) in enumerate(stacks.items()):
        records += [(series, -1, 11, bytes(14) + eye.encode()), (series, -1, 2**30, struct.pack("<5I", *[2] * 5))]
        for index, b_scan in enumerate(stack):
            mantissa, exponent = np.frexp(reflectivity(b_scan).clip(1e-9))
            codes = ((exponent + 62) * 1024 + np.floor((2 * mantissa - 1) * 1024)).astype("<u2")
            y = 2 - 0.4 * index
            position = struct.pack("<12x4f8xf24xI4xI", -10, y, 10, y, 0.004, len(stack), pattern)
            pixels = struct.pack("<5I", 0, 0x02200201, codes.size, *codes.shape) + codes.tobytes()
            records += [(series, 2 * index, 10004, position), (series, 2 * index, 2**30, pixels)]
    entries, body = b"", b""
    for series, slice_id, kind, data in records:
        start = 140 + 44 * len(records) + len(body)
        entries += struct.pack("<4I4i4xI4x", 140 + len(entries), start, len(data), 0, 1, 1, series, slice_id, kind)
        body += bytes(60) + data
    directory = struct.pack("<36x4I", len(records), 88, 0, 0)
    path.write_bytes(b"CMDb".ljust(36, b"\0") + directory * 2 + entries + body)
    return path


def topcon(path, stack, *, mode=2):
    count, depth, width = stack.shape
    chunks = {
        b"@PATIENT_INFO_02": NAME.encode(),
        b"@CAPTURE_INFO_02": bytes([1, mode]),
        b"@PARAM_SCAN_04": struct.pack("<12x3d", 0.011 * width, 0.12 * count, 4),
    }
    if path.suffix == ".fda":
        b_scans = b"".join(struct.pack("<I", len(data)) + data for data in (encoded(b, "JPEG2000") for b in stack))
        chunks[b"@IMG_JPEG"] = struct.pack("<B8x4I", mode, width, depth, count, 0) + b_scans
    else:
        raw = stack.astype("<u2") * 100 + 9000
        chunks[b"@IMG_SCAN_03"] = struct.pack("<B4I5x", mode, width, depth, 16, count) + raw.tobytes()
    body = b"".join(bytes([len(name)]) + name + struct.pack("<I", len(data)) + data for name, data in chunks.items())
    path.write_bytes(b"FOCTFDA".ljust(15, b"\0") + body + b"\0")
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
