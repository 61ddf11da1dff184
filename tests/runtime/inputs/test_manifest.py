from dataclasses import astuple

import numpy as np
import openpyxl
import pytest

from mammo_infer.domain.descriptors import ENCODED_WIDTH, Descriptors
from mammo_infer.domain.errors import ManifestError, UsageError
from mammo_infer.inputs.manifest import read_manifest

CLEAN = """image,patient,label,x,y,width,height,shape,margins,density,assessment
scans/a b.png,P1,malignant,10,20,30,40,IRREGULAR,ILL_DEFINED-SPICULATED,3,4
scans/é.png,P2,benign,,,,,,,,
"""
EXPECTED = [
    ("scans/a b.png", "P1", "malignant", (10, 20, 30, 40), (("IRREGULAR",), ("ILL_DEFINED", "SPICULATED"), 3, 4, None)),
    ("scans/é.png", "P2", "benign", None, ((), (), None, None, None)),
]


def summarize(path):
    return [
        (row.image.relative_to(path.parent).as_posix(), row.patient, row.label, row.box, astuple(row.descriptors))
        for row in read_manifest(path)
    ]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="m.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("x,y,width,height", "X Min,y_min,xmax,Y-Max").replace("30,40", "40,60"),
        CLEAN.replace(",", ";").replace(";10;", ";10,0;"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Lesions, spring; checked\n\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",,,,,,,,", ""),
        CLEAN.replace(",,,,,,,,", ",NA,NA,NA,NA,N/A,-,nan,"),
        CLEAN.replace("image,patient,label", "Image,PATIENT,Label").replace("malignant", "MALIGNANT"),
        CLEAN.replace("benign", "BENIGN_WITHOUT_CALLBACK"),
        CLEAN.replace("scans/", "scans\\"),
        CLEAN.replace("scans/", ".\\scans\\"),
        CLEAN.replace("IRREGULAR,ILL_DEFINED-SPICULATED,3,4", 'irregular,"spiculated, ill-defined",C,4a'),
        CLEAN.replace("ILL_DEFINED-SPICULATED,3,4", "Indistinct/Spiculated,3.0,4B"),
    ],
)
def test_as_people_save_it(saved, text):
    assert summarize(saved(text)) == EXPECTED


def test_xlsx_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for line in ["Lesions", "", *CLEAN.splitlines()]:
        sheet.append([float(cell) if cell.isdigit() else cell or None for cell in line.split(",")])
    book.save(tmp_path / "m.xlsx")
    assert summarize(tmp_path / "m.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("IRREGULAR", "square"), "row 2: unknown shape 'square'; use one or more of ROUND, OVAL"),
        ("Title\n\n" + CLEAN.replace("benign", "maybe"), "row 5: unknown label 'maybe'; use benign, malignant, normal"),
        (CLEAN.replace(",3,4", ",E,4"), "row 2: unknown density 'E'; use 1-4 or A-D"),
        (CLEAN.replace(",30,", ",,"), "row 2: .* has no width"),
        (CLEAN.replace(",10,", ',"1,024",'), "row 2: x '1,024' may hold a thousands separator"),
        (CLEAN.replace(",10,", ",inf,"), "row 2: x 'inf' is not a number"),
        (CLEAN.replace(",30,40", ",0.1,0.2"), "row 2: .* are in pixels"),
        (CLEAN.replace("a b", "a,b"), "row 2: more cells"),
        (CLEAN.replace("P1", '"P1'), "quote"),
        (CLEAN.replace("scans/a", "C:\\scans\\a"), "row 2: .* Windows drive; write paths relative"),
        (CLEAN.replace("image", "file"), "no column is named 'image'"),
        (CLEAN.replace("patient", "Label"), "two columns are named 'label'"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("é", "あ、").encode("shift_jis"), "not UTF-8, UTF-16 or Windows-1252 text; save it as"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "UTF-16 without its byte-order mark; save it as"),
    ],
)
def test_the_message_names_the_cause(saved, text, message):
    with pytest.raises(ManifestError, match=message):
        read_manifest(saved(text))


def test_a_stray_quote_cannot_swallow_rows(saved):
    with pytest.raises(ManifestError, match="quote"):
        read_manifest(saved('image,note\na.png,"5 cm\nb.png,fine\n'))


def test_an_images_own_size_is_no_box(saved):
    assert read_manifest(saved("image,width,height\na.png,2000,3000\n"))[0].box is None


@pytest.mark.parametrize(
    ("header", "cells", "box"),
    [
        ("x1,y1,x2,y2", "10,20,40,60", (10, 20, 30, 40)),
        ("x1,x2,y1,y2", "10,40,20,60", (10, 20, 30, 40)),
        ("x0,y0,x1,y1", "10.1,20,40.3,60", (10.1, 20, 30.2, 40)),
        ("x,y,x2,y2", "10,20,40,60", (10, 20, 30, 40)),
        ("Left,Top,Right,Bottom", "10,20,40,60", (10, 20, 30, 40)),
        ("width,height,xmin,ymin,xmax,ymax", "2000,3000,10,20,40,60", (10, 20, 30, 40)),
        ("width,height,xmin,ymin,xmax,ymax", "2000,3000,,,,", None),
        ("x,y,width,height,min_x,min_y,max_x,max_y", "10,20,30,40,10,20,39,59", (10, 20, 30, 40)),
        ("x,y,width,height,x1,y1,x2,y2", ",,,,10,20,40,60", (10, 20, 30, 40)),
        ("x,y,width,height", "1\xa0200,２０．５,30,40", (1200, 20.5, 30, 40)),
        ("left,right", "yes,no", None),
        ("x1,x2,x3", "0.1,0.2,0.3", None),
    ],
)
def test_a_box_as_two_corners(saved, header, cells, box):
    assert read_manifest(saved(f"image,{header}\na.png,{cells}\n"))[0].box == box


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("x1,y1,x2,y2", "100,200,40,60", "x2 and y2 must be more than x1 and y1.* if they are its size"),
        ("x1,y1,x2,y2", "10,20,40,", "x1, y1, x2 and y2, and has no y2"),
        ("xmin,ymin,xmax,ymax", "0.1,0.2,0.4,0.6", "in pixels"),
        ("left,top,width,height", "10,20,40,60", "rename left and top to x and y"),
        ("x,y,width,height,x1,y1,x2,y2", "25,40,30,40,10,20,40,60", "give one box, and x1, y1, x2 and y2 another"),
        ("x1,y1,x2,y2,x3,y3", "10,20,40,60,5,90", "an outline's"),
        ("xmin,x_min,ymin,xmax,ymax", "5,10,20,40,60", "two columns give the box's xmin"),
    ],
)
def test_an_ambiguous_box_says_why(saved, header, cells, message):
    with pytest.raises(ManifestError, match=message):
        read_manifest(saved(f"image,{header}\na.png,{cells}\n"))


def test_side_and_view_as_people_write_them(saved):
    rows = read_manifest(saved("image,side,view\na,L,l-cc\nb,Right,Medio-lateral oblique\nc,both,lm\nd,,NA\n"))
    assert [(row.side, row.view) for row in rows] == [("left", "CC"), ("right", "MLO"), (None, "LM"), (None, None)]


def test_an_accent_finds_its_file_however_it_is_stored(saved):
    image = saved(b"", "e\u0301.png")
    assert read_manifest(saved("image\n\xe9.png\n"))[0].image.samefile(image)


def test_other_columns_pass_through(saved):
    assert read_manifest(saved("image,Site\na.png,north\n"))[0].columns["site"] == "north"


@pytest.mark.parametrize("name", ["m.csv", "m.xlsx"])
def test_mutated_files_give_rows_or_a_manifest_error(saved, tmp_path, name):
    book = openpyxl.Workbook()
    for line in CLEAN.splitlines():
        book.active.append(line.split(","))
    book.save(tmp_path / "m.xlsx")
    whole = CLEAN.encode() if name == "m.csv" else (tmp_path / name).read_bytes()
    rng, refused = np.random.default_rng(0), 0
    for _ in range(200):
        mutated = bytearray(whole)
        for at in rng.integers(len(whole), size=3):
            mutated[at] = rng.choice(list(b'",;\n\x00\xff-e9 '))
        try:
            assert all("\0" not in str(row.image) for row in read_manifest(saved(bytes(mutated), name)))
        except ManifestError:
            refused += 1
    assert refused > 50


def test_every_descriptor_value_has_its_own_code():
    values = [Descriptors(), *(Descriptors.parse(assessment=grade) for grade in range(6))]
    values += [Descriptors.parse(density=grade) for grade in "abcd"] + [Descriptors.parse(subtlety=5)]
    assert len({tuple(each.encode()) for each in values}) == len(values)
    assert Descriptors().encode() == [False] * ENCODED_WIDTH


def test_a_term_inside_another_is_not_matched():
    assert Descriptors.parse(margins="microlobulated").margins == ("MICROLOBULATED",)
    with pytest.raises(UsageError):
        Descriptors.parse(margins="not circumscribed")


def test_the_real_manifests(data):
    rows = read_manifest(data / "cbis-ddsm/mammograms.csv")
    assert len(rows) == 1696
    assert sum(row.label == "malignant" for row in rows) == 637 + 147
    assert sum(row.box is None for row in read_manifest(data / "cbis-ddsm/crops.csv")) == 5
