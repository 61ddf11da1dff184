import itertools
import json
import shutil

import cv2
import numpy as np
import openpyxl
import pydicom
import pytest
from click.testing import CliRunner
from dicoms import ENCODERS, SECRETS, code, item, write_dicom
from PIL import Image
from pydicom import uid

from mammo_export.commands.main import main
from mammo_export.data.cases import load_cases, read_cases, save_cases, write_manifest
from mammo_infer import Box
from mammo_infer.images.read import read_image

seeds = itertools.count()


def pixels(shape=(40, 30)):
    return np.random.default_rng(next(seeds)).integers(256, size=shape, dtype=np.uint8)


def png(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels())
    return path


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, out="out/m.csv"):
        done = CliRunner().invoke(main, ["import", *map(str, arguments), "--out", out], catch_exceptions=False)
        done.cases = read_cases([tmp_path / out]) if done.exit_code == 0 else None
        done.rows = [(case.files[0].name, case.patient, case.label) for case in done.cases or ()]
        return done

    return invoke


def test_a_deflated_file_that_inflates_past_the_limit_is_left_out(run, tmp_path, monkeypatch):
    monkeypatch.setattr("mammo_infer.images.dicom.file._MAX_INFLATED_BYTES", 10_000)
    for name, side in (("small", 40), ("large", 200)):
        write_dicom(tmp_path / f"set/benign/{name}.dcm", pixels((side, side)), uid.DeflatedExplicitVRLittleEndian)
    done = run("folders", "set")
    assert [name for name, _, _ in done.rows] == ["small.dcm"]
    assert "over the limit" in done.output


def test_a_table_joins_on_file_names_however_they_are_written(run, tmp_path):
    for name in ("a/One.png", "a/two.png", "b/two.png", "b/=3_ab12_L.png", "b/spare.png"):
        png(tmp_path / "scans" / name)
    (tmp_path / "t.csv").write_text(
        "Findings\nFile;Who;BI-RADS;Name\none;P1;2;Jane\nD:\\old\\b\\two.png;P2;5.0;Jo\ntwo.png;P3;2;\n=3;P4;4a;\n"
        "lost.png;P5;2;\na/two.png;P6;0;\n"
    )
    columns = "--column", "image=File", "--column", "patient=who", "--column", "label=BI-RADS"
    assert "row 3: unknown label '2'" in run("table", "t.csv", "scans", *columns).stderr
    labels = [part for pair in ("2=benign", "4A=malignant", "5=malignant", "0=skip") for part in ("--label", pair)]
    done = run("table", "t.csv", "scans", *columns, *labels)
    assert done.rows == [
        ("One.png", "P1", "benign"),
        ("two.png", "P2", "malignant"),
        ("=3_ab12_L.png", "P4", "malignant"),
    ]
    assert done.cases[1].files[0] == tmp_path / "scans/b/two.png"
    for note in ("several images match", "no image matches", "no row matches", "label is skipped"):
        assert note in done.stdout
    assert len((tmp_path / "out/m.notes.csv").read_text().splitlines()) == 5
    assert "Jane" not in (tmp_path / "out/m.csv").read_text()


@pytest.fixture
def pacs(tmp_path):
    def add(name, patient, side, study="1.1", **tags):
        tags |= {"PatientID": patient, "ImageLaterality": side, "StudyInstanceUID": study, "AccessionNumber": study}
        write_dicom(tmp_path / "pacs" / name, pixels(), **tags)

    add("1cc", "007", "L", ViewPosition="CC")
    add("1mlo", "007", "L", ViewPosition="MLO")
    add("1raw", "007", "L", PresentationIntentType="FOR PROCESSING")
    add("1right", "007", "R")
    add("2prior", "B", "R", "2.1")
    add("2now", "B", "R", "2.2")
    return tmp_path / "pacs"


def test_a_label_reaches_only_its_own_breast_and_study(run, pacs, tmp_path):
    (tmp_path / "t.csv").write_text("patient,side,label,exam\n7,Left,malignant,1.1\nb,R,benign,2.2\n")
    done = run("table", "t.csv", pacs)
    assert done.rows == [("1cc", "7", "malignant"), ("1mlo", "7", "malignant")]
    assert "several studies" in done.stdout
    assert "FOR PROCESSING" in done.stdout
    assert run("table", "t.csv", pacs, "--column", "accession=exam", out="2.csv").rows[2:] == [("2now", "B", "benign")]


def test_a_box_is_never_put_on_two_views(run, pacs, tmp_path):
    (tmp_path / "t.csv").write_text(
        "patient,side,view,label,x,y,width,height\n7,L,,benign,1,1,5,5\n7,L,mlo,benign,2,2,5,5\n"
    )
    done = run("table", "t.csv", pacs)
    assert [(case.files[0].name, case.box) for case in done.cases] == [("1mlo", (2, 2, 5, 5))]


def test_an_outline_gives_a_box(run, tmp_path):
    png(tmp_path / "set/patient_1/study_1/a.tif")
    (tmp_path / "t.csv").write_text("patient,image,xs,ys,label\n1, patient_1/study_1/a.tif, 3 9 5, 20 22 30, Malign \n")
    outline = "--column", "outline_x=xs", "--column", "outline_y=ys"
    assert run("table", "t.csv", "set", *outline, "--label", "Malign=malignant").cases[0].box == (3, 20, 6, 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs an image column, or a side column"),
        (["--column", "side=Lat"], "no column is named 'Lat', only patient, label"),
        (["--column", "breast=patient"], "the names are image, patient"),
        (["--column", "side"], "NAME=VALUE"),
    ],
)
def test_a_slip_names_its_cause(run, pacs, tmp_path, arguments, message):
    (tmp_path / "t.csv").write_text("patient,label\n7,benign\n")
    assert message in run("table", "t.csv", pacs, *arguments).stderr


def test_an_image_is_never_silently_a_patient(run, tmp_path):
    for name in ("benign/p1 (1).png", "benign/p1 (2).png", "Malignant/p2.png"):
        png(tmp_path / "busi" / name)
    assert "names no patient" in run("folders", "busi").stderr
    assert "an id of its own" in run("folders", "busi", "--patient-pattern", ".*").stderr.replace(
        "a patient id", "an id"
    )
    assert [row[1] for row in run("folders", "busi", "--patient-pattern", r"(p\d)").rows] == ["P2", "P1", "P1"]
    assert len({row[1] for row in run("folders", "busi", "--one-image-per-patient", out="2.csv").rows}) == 3
    assert "is not one" in run("folders", "busi", "--one-image-per-patient").stderr


def test_masks_duplicates_and_patients_on_both_sides(run, tmp_path):
    root = tmp_path / "set"
    for name in ("p1a", "p1a_mask", "p1a_mask_1", "p2a", "p2b", "p3a", "p4a"):
        png(root / f"train/benign/{name}.png")
    png(root / "test/malignant/p3b.png")
    (root / "test/benign").mkdir()
    shutil.copy(root / "train/benign/p2a.png", root / "test/benign/p9a.png")
    shutil.copy(root / "train/benign/p4a.png", root / "test/malignant/p8a.png")
    done = run("folders", root, "--patient-pattern", r"(p\d)")
    assert sorted((case.files[-1].stem, case.split) for case in done.cases) == [
        ("p1a_mask", "train"),
        ("p1a_mask_1", "train"),
        ("p3b", "test"),
        ("p9a", "test"),
    ]
    for note in ("2 patients who cross a split", "2 patients merged", "2 left out: duplicate images with different"):
        assert note in done.stdout


def test_mias_pairs_its_films_and_counts_rows_from_the_bottom(run, tmp_path):
    for number in (1, 2, 3, 4):
        png(tmp_path / f"mias/mdb00{number}.pgm")
    (tmp_path / "mias/Info.txt").write_text(
        "mdb001 G CIRC B 500 400 20\nmdb002 F NORM \nmdb003 D CALC M *NOTE 3*\nmdb004 D SPIC M\n"
    )
    assert [(case.patient, case.label, case.box, case.side, case.view) for case in run("mias", "mias").cases] == [
        ("MIAS001", "benign", (480, 604, 40, 40), "right", "MLO"),
        ("MIAS001", "normal", None, "left", "MLO"),
        ("MIAS002", "malignant", None, "left", "MLO"),
    ]


def test_cbis_tells_masks_from_crops_and_scales_them(run, tmp_path):
    header = "patient_id,breast density,abnormality id,mass shape,pathology,image file path\n"
    for split, name, patient in (("train", "Training", "P_1"), ("test", "Test", "P_2")):
        subject = f"Mass-{name}_{patient}_LEFT_CC"
        rows = "".join(f'{patient},3,{n},OVAL,BENIGN_WITHOUT_CALLBACK,"{subject}/1.3/0.dcm\n"\n' for n in (1, 2))
        (tmp_path / f"mass_case_description_{split}_set.csv").write_text(header + rows)
        write_dicom(tmp_path / subject / "full/1-1.dcm", pixels((200, 100)).astype(np.uint16))
        for lesion in (1, 2) if split == "train" else (1,):
            mask = np.pad(np.full((10, 5), 255, np.uint8), ((20, 70), (10 * lesion, 45 - 10 * lesion)))
            write_dicom(tmp_path / f"{subject}_{lesion}/roi/1-{lesion}.dcm", mask)
            write_dicom(tmp_path / f"{subject}_{lesion}/roi/1-{3 - lesion}.dcm", pixels((24, 12)).astype(np.uint16))
    done = run("cbis-ddsm", tmp_path)
    assert [case.lesion_box(Box(0, 0, 100, 200)) for case in done.cases] == [(20, 40, 10, 20), (40, 40, 10, 20)]
    assert {(case.side, case.view) for case in done.cases} == {("left", "CC")}
    assert "2 left out: a mask of its mammogram is missing" in done.stdout
    crops = run("cbis-ddsm", tmp_path, "--crops", out="crops.csv").cases
    assert [(case.split, case.box, case.descriptors.density) for case in crops[1:]] == [
        (split, (0, 0, 12, 24), 3) for split in ("train", "test")
    ]


def test_the_real_tcia_download(run, data):
    arguments = "cbis-ddsm", data / "cbis-ddsm/tcia-download", "--tables", data / "cbis-ddsm/tables"
    assert "see --crops" in run(*arguments).stderr
    cases = run(*arguments, "--crops", "--lesions", "all").cases
    assert len(cases) == 12
    assert {(case.patient, case.split, case.label) for case in cases} == {
        ("P_00001", "train", "malignant"),
        ("P_00005", "train", "malignant"),
        ("P_00016", "test", "malignant"),
        ("P_00038", "test", "benign"),
    }
    assert all(read_image(case.files[0]).pixels.shape == (case.box.height, case.box.width) for case in cases)


def test_cmmds_real_table(run, data, tmp_path):
    sheet = data / "cmmd/CMMD_clinicaldata_revision.xlsx"
    rows = [row for row in openpyxl.load_workbook(sheet).active.values if row[4] == "mass"][::100]
    for (patient, *_), side, view in itertools.product(rows, "LR", ("CC", "MLO")):
        write_dicom(tmp_path / f"CMMD/{patient}/{side}{view}", pixels(), PatientID=patient, ImageLaterality=side)
    columns = "--column", "patient=ID1", "--column", "side=LeftRight", "--column", "label=classification"
    done = run("table", sheet, "CMMD", *columns, "--only", "abnormality=mass")
    assert {(row[1] + view, row[0], row[5].lower()) for row in rows for view in ("CC", "MLO")} <= set(done.rows)
    assert "723 left out: not chosen" in done.stdout


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.JPEGLSLossless])
def test_copies_keep_the_picture_and_nothing_of_the_patient(run, tmp_path, syntax):
    hidden = item(PatientName="Secretname^Nested", ReferencedSOPInstanceUID=SECRETS["StudyInstanceUID"])
    tags = {
        "ViewCodeSequence": code("399162004", ViewModifierCodeSequence=[hidden]),
        "WindowCenter": 90,
        "WindowWidth": 99,
    }
    source = write_dicom(tmp_path / "in/benign/SECRETID42/Secretname.dcm", pixels(), syntax, **tags)
    dataset = pydicom.dcmread(source)
    dataset.private_block(0x0009, "UNIT", create=True).add_new(1, "LO", "Secretname")
    dataset.preamble, dataset.file_meta.SourceApplicationEntityTitle = b"Secretname".ljust(128), "SECRETNAME"
    dataset.save_as(source)
    exif = Image.Exif()
    exif[0x010E] = "Secretname"
    Image.fromarray(pixels()).save(source.with_suffix(".jpg"), exif=exif)

    arguments = "folders", "in", "--patient-pattern", "SECRETID[0-9]+", "--deidentify", "shared"
    done = run(*arguments, out="shared/m.csv")
    assert "burned into the pixels remains" in done.stdout
    everything = b"".join(file.name.encode() + file.read_bytes() for file in (tmp_path / "shared").iterdir()).lower()
    assert not [secret for secret in ("Secretname", *SECRETS.values()) if secret.lower().encode() in everything]
    copies = {case.files[0].suffix: read_image(case.files[0]) for case in done.cases}
    np.testing.assert_array_equal(copies[".dcm"].pixels, read_image(source).pixels)
    np.testing.assert_array_equal(copies[".png"].pixels, read_image(source.with_suffix(".jpg")).pixels)
    assert copies[".dcm"].facts.view == "CC"
    assert run(*arguments, out="again.csv").rows == done.rows


def test_the_releases_keys_give_the_same_pseudonyms(run, tmp_path):
    png(tmp_path / "in/benign/p1.png")
    (tmp_path / "shared.key").write_text("ab" * 32)
    done = run("folders", "in", "--patient-pattern", r"p\d", "--deidentify", "shared")
    assert done.cases[0].patient == "P425E5FE9BCE8EFAA"


def test_a_file_that_cannot_be_cleaned_is_left_out_and_a_views_free_text_too(run, tmp_path):
    png(tmp_path / "in/a.png"), png(tmp_path / "in/b.png")
    frame = bytes(ENCODERS[uid.JPEGBaseline8Bit](pixels((90, 90)), 8))
    # Cut at its first end marker, this would pass for a whole picture.
    write_dicom(
        tmp_path / "in/c.dcm", pixels((90, 90)), uid.JPEGBaseline8Bit, 8, frame[:900] + b"\xff\xd9" + frame[900:]
    )
    (tmp_path / "t.csv").write_text("image,patient,label,view\na,1,benign,cc\nb,1,benign,ask Jane\nc,2,benign,\n")
    done = run("table", "t.csv", "in", "--deidentify", "shared")
    assert {case.view for case in done.cases} == {"CC", None}
    assert len(list((tmp_path / "shared").iterdir())) == 2
    assert "can't be de-identified: the compressed picture is damaged" in (tmp_path / "shared.m.notes.csv").read_text()


@pytest.mark.parametrize(("options", "stem"), [((), "out/m"), (("--deidentify", "shared"), "shared.m")])
def test_earlier_notes_are_never_overwritten(run, pacs, tmp_path, options, stem):
    (tmp_path / "t.csv").write_text("patient,side,label\n7,L,benign\n")
    (tmp_path / "out").mkdir()
    (tmp_path / f"{stem}.notes.csv").write_text("mine")
    for number in (2, 3):
        assert f"{stem}.{number}.notes.csv" in run("table", "t.csv", pacs, *options).stdout
        assert "no row matches" in (tmp_path / f"{stem}.{number}.notes.csv").read_text()
        (tmp_path / "out/m.csv").unlink()
    assert (tmp_path / f"{stem}.notes.csv").read_text() == "mine"


def test_side_and_view_come_from_the_table_or_else_the_tags(run, pacs, tmp_path):
    (tmp_path / "t.csv").write_text("image,label,side,view\n1cc,benign,,\n1mlo,benign,R,\n1right,benign,both,mlo\n")
    done = run("table", "t.csv", pacs)
    assert [(case.side, case.view) for case in done.cases] == [("left", "CC"), ("right", "MLO"), ("right", "MLO")]
    assert "the table's side is kept" in done.stdout
    assert "side not copied" in done.stdout
    shutil.copytree(pacs, tmp_path / "set/benign")
    assert [(case.side, case.view) for case in run("folders", "set", out="2.csv").cases[:2]] == [
        ("left", "CC"),
        ("left", "MLO"),
    ]


def test_side_and_view_last_through_a_run_and_the_releases_cases_still_load(run, pacs, tmp_path):
    (tmp_path / "t.csv").write_text("image,label\n1cc,benign\n")
    save_cases(tmp_path, run("table", "t.csv", pacs).cases)
    write_manifest(tmp_path / "test.csv", load_cases(tmp_path))
    assert [(case.side, case.view) for case in read_cases([tmp_path / "test.csv"])] == [("left", "CC")]
    [stored] = json.loads((tmp_path / "cases.json").read_text())
    del stored["side"], stored["view"]
    (tmp_path / "cases.json").write_text(json.dumps([stored]))
    assert [(case.patient, case.side) for case in load_cases(tmp_path)] == [("7", None)]


@pytest.mark.parametrize(
    ("header", "cells", "columns", "expected"),
    [
        ("width,height,X_Min,Y_Min,X_Max,Y_Max", "30,40,2,3,12,23", "", (2, 3, 10, 20)),
        ("a,b,c,d", "2,3,12,23", "x1=a y1=b x2=c y2=d", (2, 3, 10, 20)),
        ("a,b,c,d", "2,3,12,23", "x_min=a y_min=b x_max=c y_max=d", (2, 3, 10, 20)),
        ("x,y,c,d,width,height", "2,3,12,23,30,40", "x2=c y2=d", (2, 3, 10, 20)),
        ("left,top,width,height", "2,3,10,20", "x=left y=top", (2, 3, 10, 20)),
        ("x,y,width,height,x1,y1,x2,y2", "7,13,10,20,2,3,12,23", "x1=x1 y2=y2", (2, 3, 10, 20)),
        ("x,y,width,height,x1,y1,x2,y2", "7,13,10,20,2,3,12,23", "", "give one box, and x1"),
        ("x1,y1,x2,y2", "2,3,12,23", "x=x1 y=y1 width=x2 height=y2", "names a corner, not a size"),
        ("x1,y1,x2,y2,x3,y3,x4,y4", "2,3,12,4,11,23,1,22", "", "the corners are an outline's"),
        ("a,b,c,d", "2,3,12,23", "x1=a y1=b width=c height=d", "not as a mix"),
    ],
)
def test_a_tables_box_as_two_corners(run, tmp_path, header, cells, columns, expected):
    png(tmp_path / "set/a.png")
    (tmp_path / "t.txt").write_text(f"image,patient,label,{header}\na,é,benign,{cells}\n", encoding="utf-16")
    done = run("table", "t.txt", "set", *(part for pair in columns.split() for part in ("--column", pair)))
    assert expected in done.stderr if isinstance(expected, str) else done.cases[0].box == expected


def test_excels_own_csv_joins_on_an_accent_as_macos_stores_it(run, tmp_path):
    image = png(tmp_path / "set/e\u0301.png")
    (tmp_path / "t.csv").write_text("image;patient;label\n\xe9;Zoë;benign\n", encoding="cp1252")
    assert run("table", "t.csv", "set").rows == [(image.name, "ZOË", "benign")]


def test_corners_are_never_put_on_two_views(run, pacs, tmp_path):
    (tmp_path / "t.csv").write_text("patient,side,label,x1,y1,x2,y2\n7,L,benign,1,1,5,5\n")
    assert "could belong to several images" in run("table", "t.csv", pacs).stderr
