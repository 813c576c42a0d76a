"""Text in the encodings that spreadsheets and databases write."""

import pytest

from icpath import DataWarning, InputError
from icpath.tables.files.options import ReadOptions
from icpath.tables.files.reader import TableFile


def table(words, rows=300):
    return "place,n\n" + "".join(f"{words[row % len(words)]},{row}\n" for row in range(rows))


@pytest.mark.parametrize("rows", [5, 300])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", ["Plzeň", "Praha", "Brno"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1250", ["Győr", "Pécs", "Budapest"]),
        ("cp1254", ["İstanbul", "Muğla", "Şanlıurfa"]),
        ("cp1252", ["München", "Köln", "Gießen"]),
        ("cp1252", ["São Paulo", "España", "Perú"]),
        ("cp1252", ["Århus", "Tromsø"]),
        ("cp1252", ["over £100", "about ½", "5 °C", "£m", "µmol/L"]),
        ("cp1251", ["Москва", "Казань", "Пермь"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp932", ["東京都", "大阪府", "さいたま"]),
        ("utf-8", ["é", "£"]),
        ("utf-16-be", ["Plzeň", "Brno"]),
        ("utf-32", ["Plzeň", "Brno"]),
    ],
)
def test_the_encoding_is_found_and_said(encoding, words, rows, tmp_path):
    (tmp_path / "table").write_bytes(table(words, rows).encode(encoding))
    file = TableFile(tmp_path / "table", ReadOptions())
    assert file.read()["place"].head(len(words)).to_list() == words
    assert f"encoding {encoding}" in file.findings.detected


def test_an_accent_far_into_the_file_still_counts(read):
    assert read((table(["Brno"], 200_000) + "Plzeň,1\n").encode("cp1250"))["place"][-1] == "Plzeň"


@pytest.mark.parametrize(
    "content", ["Größe,n\n1,2\n3,4\n".encode("cp1252"), table(["100 zł", "25 zł"]).encode("cp852")]
)
def test_a_guess_that_a_name_or_an_amount_depends_on_is_warned_of(content, read):
    with pytest.warns(DataWarning, match="encoding is guessed.*--encoding"):
        read(content)
    read(content, encoding="cp852")


def test_a_wrong_encoding_is_refused_with_its_line(read):
    with pytest.raises(InputError, match="line 3 is not.*--encoding"):
        read(table(["Brno", "Plzeň"]).encode("cp1250"), encoding="utf-8")
