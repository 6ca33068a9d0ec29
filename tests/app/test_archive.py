import io

import films
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from covid_app.errors import UnusableRequest
from covid_app.server import archive
from covid_app.server.archive import Archive
from covid_models import UnreadableFilm

SMALL = films.zipped({"ward/a.png": films.noise(20), "b.dcm": b"0" * 300, "__MACOSX/._b": b"x"})


def test_members_are_read_once_and_the_zip_is_then_closed():
    file = io.BytesIO(SMALL)
    zipped = Archive(file)
    assert zipped.names == ["ward/a.png", "b.dcm"]
    assert (zipped.take(1), zipped.take(0)) == (b"0" * 300, films.noise(20))
    assert file.closed
    with pytest.raises(UnusableRequest, match="gone"):
        zipped.take(0)


def test_limits_are_checked_before_anything_is_unpacked(monkeypatch):
    with pytest.raises(UnusableRequest, match="too many files: the limit is 10,000"):
        Archive(io.BytesIO(films.zipped({str(n): b"" for n in range(10_001)})))
    with pytest.raises(UnreadableFilm, match="100 MB"):
        Archive(io.BytesIO(films.zipped({"bomb": bytes(10**8 + 1)}))).take(0)
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 500)
    with pytest.raises(UnusableRequest, match="unpacks to too much"):
        Archive(io.BytesIO(SMALL))


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=1000)
@given(
    st.lists(st.tuples(st.integers(0, len(SMALL)), st.integers(0, 255)), max_size=10),
    st.just(1.0) | st.floats(0, 1),
)
def test_a_mutated_zip_gives_files_or_a_message(changes, keep):
    try:
        zipped = Archive(io.BytesIO(films.mutated(SMALL, changes, keep)))
        sizes = [len(zipped.take(number)) for number in range(len(zipped.names))]
    except (UnusableRequest, UnreadableFilm) as error:
        assert str(error).endswith(".") and "a.png" not in str(error)
    else:
        assert 0 <= max(sizes) < 10**4


@pytest.mark.parametrize(
    ("encoding", "name"), [("utf-8", "Müller/胸.png"), ("shift-jis", "表.png"), ("shift-jis", "表")]
)
def test_no_member_vanishes_for_its_names_encoding(encoding, name):
    raw = name.encode(encoding)
    zipped = Archive(
        io.BytesIO(films.zipped({"x" * len(raw): b"film"}).replace(b"x" * len(raw), raw))
    )
    assert zipped.take(0) == b"film" and (encoding != "utf-8" or zipped.names == [name])


def test_a_spreadsheet_is_not_a_zip_of_films():
    with pytest.raises(UnusableRequest, match="spreadsheet or a document"):
        Archive(io.BytesIO(films.zipped({"[Content_Types].xml": b"", "xl/workbook.xml": b""})))
