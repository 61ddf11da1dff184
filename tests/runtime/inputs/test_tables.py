import contextlib
import csv
import io
import random
import tracemalloc
import zipfile

import openpyxl
import pytest

from mammo_infer.domain.errors import ManifestError
from mammo_infer.domain.request import Request
from mammo_infer.inputs.items import collect_items
from mammo_infer.inputs.manifest import read_manifest, read_rows
from mammo_infer.inputs.tables import read_table

WESTERN = bytes(range(0x80, 0x100)).decode("cp1252", "ignore")
PLAIN = "abcXYZ019 ,;|\t\n\"'.-"
ALPHABETS = {"cp1252": WESTERN, **dict.fromkeys(("utf-8", "utf-8-sig", "utf-16"), WESTERN + "ŁőЖ乳房😀")}


@pytest.mark.parametrize("encoding", ALPHABETS)
def test_a_short_file_with_one_accented_letter(tmp_path, encoding):
    for letter in ALPHABETS[encoding]:
        for name in (f"{letter}.png", f"caf{letter}"):
            (tmp_path / "m.csv").write_text(f"image\n{name}", encoding)
            assert read_table(tmp_path / "m.csv", "image") == (["image"], [(2, [name.strip()])])


@pytest.mark.parametrize("seed", range(60))
def test_any_table_is_read_back_however_it_is_saved(tmp_path, seed):
    rng = random.Random(seed)
    encoding = rng.choice(list(ALPHABETS))

    def cell():
        return "".join(rng.choice(rng.choice([PLAIN] * 4 + [ALPHABETS[encoding]])) for _ in range(rng.randrange(8)))

    header = ["image", *(f"note {number}" for number in range(rng.randint(1, 4)))]
    rng.shuffle(header)
    rows = [[cell() for _ in header] for _ in range(rng.randint(1, 12))]
    margin = [""] * rng.randrange(3)
    top = [*[["Spring", "list"], []][: rng.randrange(3)], margin + [name.title() for name in header]]
    lines = top + [margin + row for row in rows]
    with (tmp_path / "m.csv").open("w", encoding=encoding, newline="") as file:
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(file, delimiter=rng.choice(",;\t|"), quoting=quoting).writerows(lines)
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(tmp_path / "m.xlsx")
    stripped = enumerate(([each.strip() for each in row] for row in rows), len(top) + 1)
    expected = header, [(number, row) for number, row in stripped if any(row)]
    assert read_table(tmp_path / "m.csv", "image") == expected
    assert read_table(tmp_path / "m.xlsx", "image") == expected


@pytest.mark.parametrize("seed", range(10))
def test_corners_and_sizes_give_the_same_box(tmp_path, seed):
    rng = random.Random(seed)
    x, y, width, height = box = tuple(rng.randrange(8, 16000) / 4 for _ in range(4))
    names = rng.choice(["x1 y1 x2 y2", "x0 y0 x1 y1", "x_min y_min x_max y_max", "left top right bottom"]).split()
    columns = [("image", "a.png"), *zip(names, (x, y, x + width, y + height), strict=True)]
    rng.shuffle(columns)
    (tmp_path / "m.csv").write_text("\n".join(";".join(map(str, line)) for line in zip(*columns, strict=True)))
    assert read_manifest(tmp_path / "m.csv")[0].box == box


@pytest.mark.parametrize("encoding", ALPHABETS)
def test_damaged_text_gives_rows_or_an_error_and_prints_nothing(tmp_path, capfd, encoding):
    rng, whole = random.Random(0), 'image,x1,y1,x2,y2,note\né.png,1,2,30,40,"a, b"\n'.encode(encoding)
    for length in range(len(whole)):
        content = bytearray(whole[:length] if length % 2 == 0 else whole)
        for _ in range(rng.randrange(3) if content else 0):
            content[rng.randrange(len(content))] = rng.randrange(256)
        (tmp_path / "m.csv").write_bytes(content)
        with contextlib.suppress(ManifestError):
            assert read_rows(tmp_path / "m.csv")
    assert capfd.readouterr() == ("", "")


def test_a_txt_file_is_a_manifest_unless_it_is_an_image(tmp_path):
    (tmp_path / "m.txt").write_text("image\tnote\r\na.png\tvérifié\r\n", "utf-16")
    (tmp_path / "image.txt").write_bytes(b"\x89PNG")
    table, image = collect_items([tmp_path / "m.txt", tmp_path / "image.txt"], Request())[0]
    assert (table.path.name, table.columns, image.path.name) == ("a.png", {"note": "vérifié"}, "image.txt")


def text_cell(place, text):
    return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>'


def workbook(path, rows, header="", strings=""):
    """A table of one image, and then those rows."""
    openpyxl.Workbook().save(blank := io.BytesIO())
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    rows = f'<row r="1">{text_cell("A1", "image")}{header}</row><row r="2">{text_cell("A2", "a.png")}</row>{rows}'
    with zipfile.ZipFile(blank) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        parts = {name: source.read(name) for name in source.namelist()}
        parts["xl/worksheets/sheet1.xml"] = (
            f'<worksheet {space}><dimension ref="A1"/><sheetData>{rows}</sheetData></worksheet>'
        )
        parts["xl/sharedStrings.xml"] = f"<sst {space}>{strings}</sst>"
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
        listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", listed.encode())
        for name, content in parts.items():
            copy.writestr(name, content)
    return path


FAR_CELLS = "".join(f'<row r="{row}"><c r="XFD{row}" s="0"/></row>' for row in range(3, 1000))


@pytest.mark.parametrize("header", ['<c r="XFD1" s="0"/>', text_cell("XFD1", "stray")], ids=["format", "name"])
def test_far_cells_take_little_memory(tmp_path, header):
    path = workbook(tmp_path / "m.xlsx", FAR_CELLS, header)
    tracemalloc.start()
    rows = read_manifest(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [row.image.name for row in rows] == ["a.png"]
    assert peak < 20e6


def test_the_last_row_is_read(tmp_path):
    path = workbook(tmp_path / "m.xlsx", f'<row r="1048576">{text_cell("A1048576", "b.png")}</row>')
    assert read_table(path, "image")[1] == [(2, ["a.png"]), (1048576, ["b.png"])]


@pytest.mark.parametrize(
    ("rows", "count", "strings", "repeats", "message"),
    [
        ('<row r="2000000000"/>', 1, "", 0, "too many rows"),
        ("<row>" + "<c/>" * 16000 + "</row>", 200, "", 0, "empty cells included"),
        ("<row>" + "<c/>" * 400_000 + "</row>", 1, "", 0, "empty cells included"),
        ("", 0, "<si/>", 3_100_000, "over the limit"),
        ("", 0, f"<si><t>{'a' * 30000}</t></si>", 3400, "unpacks to more than"),
        ('<row><c t="s"><v>0</v></c></row>', 4000, f"<si><t>{'a' * 30000} </t></si>", 1, "100 MB of text"),
    ],
    ids=["far row", "empty cells", "long row", "many strings", "long strings", "one string in many cells"],
)
def test_a_workbook_past_a_limit_is_refused(tmp_path, rows, count, strings, repeats, message):
    with pytest.raises(ManifestError, match=message):
        read_table(workbook(tmp_path / "m.xlsx", rows * count, strings=strings * repeats), "image")


def test_text_with_far_columns(tmp_path):
    (tmp_path / "m.csv").write_text("".join(f"{cell}{',' * 16383}\n" for cell in ("image", "a.png")))
    assert read_table(tmp_path / "m.csv", "image") == (["image"], [(2, ["a.png"])])
    (tmp_path / "m.csv").write_text(",".join(["image", *map(str, range(16383))]) + "\na.png" * 2000)
    with pytest.raises(ManifestError, match="20 million cells"):
        read_table(tmp_path / "m.csv", "image")


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("windows-1252.csv", {"bemerkung": "Größe geprüft, Verlauf unauffällig"}),
        ("unicode-text.txt", {"note": "vérifié"}),
        ("far_column.xlsx", None),
    ],
)
def test_excels_own_files(data, name, columns):
    [found], _ = collect_items([data / "awkward" / name], Request())
    assert (found.path.name, found.columns) == ("mg_screen_twin.png", columns)
