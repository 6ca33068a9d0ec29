import io
import struct
import zlib

import films
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from covid_models import UnreadableFilm
from covid_models.imaging.film import MAX_BYTES
from covid_models.imaging.geometry import shrink
from covid_models.imaging.reader import read_film


@pytest.mark.parametrize("way", films.WAYS)
def test_every_way_of_saving_gives_the_same_reading(way, pixels, png, model):
    data = films.WAYS[way](pixels)
    assert np.abs(read_film(data).pixels.astype(int) - pixels).mean() < 4
    seen = model.predict(data)
    expected = model.predict(png)
    assert seen.abnormal == pytest.approx(expected.abnormal, abs=0.05)
    assert seen.probabilities == pytest.approx(expected.probabilities, abs=0.05)
    assert not seen.corrections


@pytest.mark.parametrize("name", ["RG1_J2KR.dcm", "RG1_J2KI.dcm"])
def test_real_compressed_dicom(name, model):
    expected = model.predict(films.CHEST).probabilities
    assert model.predict(films.DATA / name).probabilities == pytest.approx(expected, abs=0.05)


def test_content_decides_and_not_the_name(tmp_path, pixels):
    for name in ("IM0001", "film.jpg"):
        (tmp_path / name).write_bytes(films.dicom(pixels))
        assert read_film(tmp_path / name).study.modality == "CR"


@pytest.mark.parametrize("mode", ["L", "RGB", "I;16"])
@pytest.mark.parametrize("orientation", [1, 5])
def test_a_png_gives_the_pixels_of_a_tiff(mode, orientation, pixels):
    image, exif = Image.fromarray(pixels).convert(mode), Image.Exif()
    exif[0x0112] = orientation
    image.save(png := io.BytesIO(), "PNG", exif=exif)
    image.save(tiff := io.BytesIO(), "TIFF")
    expected = read_film(tiff.getvalue()).pixels
    found = read_film(png.getvalue()).pixels
    assert np.array_equal(found if orientation == 1 else found.T, expected)


def claiming_size(png, width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def two_pages(pixels):
    return films.picture(pixels, "TIFF", save_all=True, append_images=[Image.fromarray(pixels)])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda p: b"", "empty"),
        (lambda p: b"name,age\n", "not an image"),
        (lambda p: films.picture(p)[:9000], "cut off"),
        (lambda p: films.picture(p, "JPEG")[:9000], "cut off"),
        (lambda p: films.dicom(p)[:9000], "cut off"),
        (lambda p: films.WAYS["dicom jpeg"](p)[:9000], "cut off"),
        (lambda p: films.picture(p * 0), "blank"),
        (lambda p: films.picture(p[:20, :20]), "too small"),
        (lambda p: films.dicom(p, PixelData=None), "no pixels"),
        (lambda p: films.dicom(np.stack([p] * 5)), "5 frames"),
        (two_pages, "several frames"),
        (lambda p: films.tiff(p, p[::2, ::2]), "several frames"),
        (lambda p: films.picture(p, "GIF", append_images=[Image.fromarray(~p)]), "several frames"),
        (lambda p: films.picture(p, "PDF"), "is a PDF.*Save the film as"),
        (lambda p: films.zipped({"a": b"a"}), "is a ZIP"),
        (lambda p: films.picture(p, "JPEG", progressive=True)[:9000], "cut off"),
        (lambda p: films.WAYS["bare jpeg 2000"](p)[:9000], "cut off"),
        (lambda p: films.tiff(p)[:9000], "cut off"),
        (lambda p: claiming_size(films.picture(p), 9000, 9000), "80 megapixels"),
        (lambda p: claiming_size(films.picture(p), 60000, 60000), "80 megapixels"),
        (lambda p: films.dicom(p, Rows=60000, Columns=60000), "80 megapixels"),
    ],
)
def test_a_bad_file_gets_its_cause(make, cause, pixels):
    with pytest.raises(UnreadableFilm, match=cause):
        read_film(make(pixels))


def test_a_bad_path_gets_its_cause(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for name, cause in [("huge", "100 MB"), ("absent", "cannot be opened"), (".", "folder")]:
        with pytest.raises(UnreadableFilm, match=cause):
            read_film(tmp_path / name)


def test_a_film_keeps_no_name_or_id(pixels):
    film = read_film(io.BytesIO(films.dicom(pixels, StudyDate="20200314", ViewPosition="AP")))
    assert (str(film.study.taken), film.study.projection) == ("2020-03-14", "AP")
    assert films.PATIENT_ID not in repr(film) and films.NAME not in repr(film)
    assert film.study.patient != read_film(films.dicom(pixels, PatientID="another")).study.patient


@pytest.fixture(scope="module")
def small_files(pixels):
    return [save(shrink(pixels, 80)) for save in films.WAYS.values()]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=600)
@given(
    way=st.integers(0, len(films.WAYS) - 1),
    changes=st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 255)), max_size=8),
    keep=st.just(1.0) | st.floats(0, 1),
)
def test_a_mutated_file_gives_a_film_or_a_message(small_files, way, changes, keep):
    try:
        film = read_film(films.mutated(small_files[way], changes, keep))
    except UnreadableFilm as error:
        assert str(error).startswith("The ") and "Zyxwv" not in str(error)
    else:
        assert film.pixels.ndim == 2 and film.pixels.dtype == np.uint8
