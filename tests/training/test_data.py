from pathlib import Path

import cv2
import films
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covid_eval.cases import Case, in_split
from covid_eval.csv_io import read_table, write_table
from covid_eval.spellings import class_meant
from covid_models import find_chest
from covid_models.errors import DataError
from covid_models.imaging.geometry import shrink
from train.data import duplicates, splits
from train.data.audit import audit
from train.data.augment import as_bytes
from train.data.importers import read_cases

ALIKE = duplicates.ALIKE  # the made-up training set turns the search off


def lay_out(root, names):
    for name in names.split(";"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"")


def found(data):
    return {case.image.name: (case.label, case.split) for case in read_cases(data)}


def test_class_folders_in_usual_spellings(tmp_path, pixels):
    lay_out(tmp_path, "COVID-19/a.PNG;NORMAL/b.jpg;Viral Pneumonia/c.png;Lung_Opacity/d.jpeg")
    lay_out(
        tmp_path, "README.md;plot.png;NORMAL/Thumbs.db;NORMAL/._b.jpg;__MACOSX/x/y.png;docs/a.pdf"
    )
    (tmp_path / "NORMAL" / "IM1").write_bytes(films.dicom(pixels))
    labels = {name: label for name, (label, _) in found(tmp_path).items()}
    sick = {"a.PNG": "covid", "c.png": "pneumonia", "d.jpeg": "pneumonia"}
    assert labels == sick | {"b.jpg": "normal", "IM1": "normal"}


def test_split_folders_and_patients_in_names(tmp_path):
    lay_out(tmp_path / "chest_xray", "Train/PNEUMONIA/person1_virus_1.jpeg;valid/normal/b.png")
    lay_out(tmp_path / "chest_xray", "test/PNEUMONIA/person1_bacteria_2.jpeg")
    cases = read_cases(tmp_path)
    assert sorted(case.split for case in cases) == ["test", "train", "val"]
    assert len({case.group for case in cases}) == 2


def test_masks_of_the_radiography_database_are_not_films(tmp_path):
    lay_out(
        tmp_path,
        "COVID/images/C-1.png;COVID/masks/C-1.png;Normal/images/N-1.png;COVID.metadata.xlsx",
    )
    assert [case.image.parent.name for case in read_cases(tmp_path)] == ["images"] * 2


def test_an_unknown_class_is_named_and_not_guessed(tmp_path):
    lay_out(tmp_path, "normal/a.png;covid suspected/b.png")
    with pytest.raises(DataError, match="Unknown class 'covid suspected'"):
        read_cases(tmp_path)


def test_covidx_lists(tmp_path):
    lay_out(tmp_path, "train/a b.png;train/c.jpg;test/d.png")
    (tmp_path / "train_COVIDx9A.txt").write_text(
        "5 a b.png COVID-19 cohen\n\nCOVID 7 c.jpg pneumonia\n"
    )
    (tmp_path / "test_COVIDx9A.txt").write_text("9 d.png negative rsna\r\n")
    expected = {"a b.png": ("covid", "train"), "c.jpg": ("pneumonia", "train")}
    assert found(tmp_path) == expected | {"d.png": ("non-covid", "test")}
    assert all(case.image.exists() for case in read_cases(tmp_path))


def test_cohens_table(tmp_path, capsys):
    lay_out(tmp_path, "images/a.jpg")
    (tmp_path / "metadata.csv").write_text(
        "patientid,finding,view,modality,folder,filename,url\n"
        "2,Pneumonia/Viral/COVID-19,PA,X-ray,images,a.jpg,https://www.sirm.org/1\n"
        "2,Pneumonia/Viral/COVID-19,L,X-ray,images,b.jpg,\n"
        "3,Pneumonia/Viral/SARS,AP Supine,X-ray,images,c.jpg,\n"
        "4,todo,PA,X-ray,images,d.jpg,\n"
    )
    assert found(tmp_path) == {"a.jpg": ("covid", ""), "c.jpg": ("pneumonia", "")}
    assert read_cases(tmp_path)[0].source == "sirm.org" and "'todo'" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_a_manifest_as_spreadsheets_save_it(encoding, delimiter, tmp_path):
    text = "File Name, Label ,Patient ID,Site\r\nfilms\\Zoë 1.png,COVID-19 ,007,Málaga\r\n,,,\r\n"
    (tmp_path / "m.csv").write_bytes(text.replace(",", delimiter).encode(encoding))
    expected = Case(tmp_path / "films" / "Zoë 1.png", "covid", "", "007", "Málaga")
    assert read_cases(tmp_path / "m.csv") == [expected]


@pytest.mark.parametrize("above", ["sep=;", "Films, of 2020;\n", "File;films.xlsx", "Film;Truth"])
def test_lines_above_a_manifests_header_are_passed_over(above, tmp_path):
    (tmp_path / "m.csv").write_text(f"{above}\nimage;label\na.png;normal\n")
    assert [case.image.name for case in read_cases(tmp_path / "m.csv")] == ["a.png"]


def test_copies_are_found_across_blocks(monkeypatch):
    vectors = np.random.default_rng(0).standard_normal((50, 576)) / 24
    vectors = np.tile(vectors / np.linalg.norm(vectors, axis=1)[:, None], (2, 1))
    monkeypatch.setattr(duplicates, "BLOCK", 7)
    assert duplicates.alike_pairs(vectors.astype(np.float16)) == [(n, n + 50) for n in range(50)]


def test_text_that_looks_like_a_formula_comes_back_whole(tmp_path):
    write_table(tmp_path / "t.csv", ["a", "b"], [["=1+1", "-x,y"]])
    assert "'=1+1" in (tmp_path / "t.csv").read_text()
    assert read_table(tmp_path / "t.csv") == [{"a": "=1+1", "b": "-x,y"}]


numbers = st.integers(0, 29)


@given(
    st.lists(numbers, min_size=30, max_size=30), st.lists(st.tuples(numbers, numbers), max_size=8)
)
def test_no_patient_or_copy_straddles_a_made_split(patients, copies):
    cases = [
        Case(Path(str(n)), ("normal", "covid")[n % 2], "", str(p)) for n, p in enumerate(patients)
    ]
    made = splits.completed(splits.with_copies_grouped(cases, copies), seed=0)
    assert all(made[a].split == made[b].split for a, b in copies)
    assert len({(p, case.split) for p, case in zip(patients, made, strict=True)}) == len(
        set(patients)
    )


def test_given_splits_are_kept_and_val_comes_out_of_train():
    cases = [Case(Path(str(n)), "covid", "train" if n < 90 else "test", str(n)) for n in range(100)]
    made = splits.completed(cases, seed=0)
    assert made[90:] == cases[90:] and len(in_split(made, "val")) == 15


def test_the_audit_names_what_leaks():
    facts = [("covid", "train", "a", "north"), ("covid", "test", "a", "north")]
    facts += [("normal", "train", "b", "south"), ("normal", "test", "c", "south")]
    cases = [Case(Path(f"{n}.png"), *row) for n, row in enumerate(facts)]
    text = audit(cases, [(2, 3)], [case.group for case in cases])
    assert "1 across splits" in text and "'2.png' and '3.png'" in text
    assert "more than one split: 1" in text and "source alone predicts 100%" in text


def test_copies_are_found_among_real_films(corpus, monkeypatch):
    monkeypatch.setattr(duplicates, "ALIKE", ALIKE)
    cases = list({case.group: case for case in in_split(read_cases(corpus), "val")}.values())[::8]
    chests = [find_chest(case.image) for case in cases]
    for chest in chests[:10]:
        changed = as_bytes(
            255 * (cv2.blur(shrink(chest.upright, 200), (2, 2))[6:, :-6] / 255) ** 0.8
        )
        chests.append(find_chest(films.picture(changed, "JPEG", quality=60)))
    pairs = set(duplicates.alike_pairs(np.stack([duplicates.signature(chest) for chest in chests])))
    planted = {(n, len(cases) + n) for n in range(10)}
    assert pairs <= planted and len(pairs) >= 9


def test_covid_qu_ex_as_published(tmp_path):
    for part, split in [("Lung", "Train"), ("Infection", "Test")]:
        root = tmp_path / f"{part} Segmentation Data" / f"{part} Segmentation Data" / split
        kinds = ["images", "lung masks", *["infection masks"] * (part == "Infection")]
        names = {"COVID-19": "covid_1", "Non-COVID": "non_COVID (1)", "Normal": "Normal (1)"}
        lay_out(root, ";".join(f"{c}/{k}/{name}.png" for c, name in names.items() for k in kinds))
    cases = read_cases(tmp_path)
    assert [(c.label, c.split, bool(c.lesions)) for c in cases] == [
        ("covid", "train", True),
        ("pneumonia", "train", False),
        ("normal", "train", False),
    ]
    assert all(case.lungs.parent.name == "lung masks" for case in cases)


@pytest.mark.parametrize(
    ("word", "label"),
    [
        ("COVID+", "covid"),
        ("COVID-", "non-covid"),
        ("covid (-)", "non-covid"),
        ("COVID?", None),
        ("TB-", None),
    ],
)
def test_a_sign_at_a_labels_end_counts(word, label):
    assert class_meant(word) == label
