"""One film, saved in the many ways that people save films."""

import io
import zipfile
from importlib.resources import files
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

DATA = Path(str(files("data_store") / "data"))
CHEST = DATA / "RG1_UNCR.dcm"
LEG = DATA / "RG3_UNCR.dcm"
NAME = "Zyxwv^Patient"
PATIENT_ID = "ID-90210"

CODECS = {
    uid.JPEGBaseline8Bit: lambda values: imagecodecs.jpeg8_encode(values, level=95),
    uid.JPEGLosslessSV1: lambda v: imagecodecs.jpeg8_encode(v, lossless=True, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda values: imagecodecs.jpeg2k_encode(values, codecformat="j2k"),
}


def picture(pixels, kind="PNG", mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def dicom(values, syntax=uid.ExplicitVRLittleEndian, shades="MONOCHROME2", stream=None, **header):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.ComputedRadiographyImageStorage
    dataset.set_pixel_data(values, shades, 8 * values.itemsize)
    dataset.BitsStored, dataset.HighBit = (8, 7) if values.itemsize == 1 else (12, 11)
    dataset.update({"Modality": "CR", "PatientName": NAME, "PatientID": PATIENT_ID} | header)
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax in CODECS:
        dataset.PixelData = encapsulate([stream or bytes(CODECS[syntax](values))])
        dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    if header.get("PixelData", True) is None:
        del dataset.PixelData
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def tiff(*pages, **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for page in pages:
            writer.write(page, **options)
    return file.getvalue()


def deep(pixels, bits=12):
    return pixels.astype(np.uint16) << (bits - 8)


def with_exif_rotation(pixels):
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture(np.rot90(pixels), "JPEG", exif=exif, quality=95)


def with_voi_table(pixels):
    """Stored on a curve that only the table undoes."""
    table = pydicom.Dataset()
    table.LUTDescriptor = [4096, 0, 16]
    table.add_new("LUTData", "OW", (np.linspace(0, 1, 4096) ** 2 * 65535).astype("<u2").tobytes())
    return dicom((np.sqrt(pixels / 255) * 4095).astype(np.uint16), VOILUTSequence=[table])


WAYS = {
    "png": picture,
    "jpeg": lambda p: picture(p, "JPEG", quality=92),
    "cmyk jpeg": lambda p: picture(p, "JPEG", "CMYK", quality=95),
    "exif rotation": with_exif_rotation,
    "tiff": lambda p: picture(p, "TIFF", compression="tiff_lzw"),
    "bmp": lambda p: picture(p, "BMP", "RGB"),
    "webp": lambda p: picture(p, "WEBP", quality=95),
    "palette": lambda p: picture(p, mode="P"),
    "alpha": lambda p: picture(p, mode="RGBA"),
    "16-bit png": lambda p: picture(deep(p, 16)),
    "12 bits in a png": lambda p: picture(deep(p)),
    "16-bit tiff": lambda p: picture(deep(p, 16), "TIFF"),
    "gif": lambda p: picture(p, "GIF"),
    "avif": lambda p: picture(p, "AVIF", quality=90, speed=10),
    "jp2": lambda p: bytes(imagecodecs.jpeg2k_encode(deep(p))),
    "bare jpeg 2000": lambda p: bytes(imagecodecs.jpeg2k_encode(p, codecformat="j2k")),
    "12-bit jpeg": lambda p: bytes(imagecodecs.jpeg8_encode(deep(p), level=98, bitspersample=12)),
    "10 bits in a colour png": lambda p: bytes(
        imagecodecs.png_encode(np.dstack([deep(p, 10)] * 3))
    ),
    "float tiff": lambda p: tiff(p / np.float32(255)),
    "dicom": lambda p: dicom(deep(p), Modality="DX"),
    "implicit dicom": lambda p: dicom(deep(p), uid.ImplicitVRLittleEndian),
    "monochrome1": lambda p: dicom(
        4095 - deep(p), shades="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "rescaled": lambda p: dicom(
        deep(p), RescaleSlope=2, RescaleIntercept=-1000, WindowCenter=3080, WindowWidth=8160
    ),
    "zero window": lambda p: dicom(deep(p), WindowCenter=0, WindowWidth=0),
    "voi table": with_voi_table,
    "dicom jpeg": lambda p: dicom(p, uid.JPEGBaseline8Bit),
    "jpeg lossless": lambda p: dicom(deep(p), uid.JPEGLosslessSV1),
    "jpeg-ls": lambda p: dicom(deep(p), uid.JPEGLSLossless),
    "jpeg 2000": lambda p: dicom(deep(p), uid.JPEG2000Lossless),
    "rle": lambda p: dicom(deep(p), uid.RLELossless),
}


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def noise(side=300):
    return picture(np.random.default_rng(0).integers(0, 256, (side, side), np.uint8))


def mutated(data, changes, keep):
    """`changes` are (place, byte) pairs; `keep` is the share of the file that is left."""
    data = bytearray(data)
    for place, byte in changes:
        data[place % len(data)] = byte
    return bytes(data[: round(keep * len(data))])
