import pytest
from PIL import Image

from stickerproof import StickerproofError
from stickerproof.data.class_names import read_classes
from stickerproof.data.layouts import list_crops
from stickerproof.data.tables import read_table
from stickerproof.data.text_files import read_text

CLEAN = "path,label,x1,y1,x2,y2,track\na/1.png,stop,1,2,20,30,t1\nb/2.png,yield,,,,,t2\n"
FORMS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "case": CLEAN.replace("path,label,x1", "Path,LABEL,X1"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "title": "Our signs, March;\n\n" + CLEAN,
    "quotes": CLEAN.replace("stop", '"stop"'),
    "decimals": CLEAN.replace(",20,", ",20.0,"),
    "start and end": CLEAN.replace("x1,y1,x2,y2", "x_start,y_start,x_end,y_end"),
    "corners": CLEAN.replace("x1,y1,x2,y2", "top_left_x,top_left_y,bottom_right_x,bottom_right_y"),
    "initials": CLEAN.replace("x1,y1,x2,y2", "l,t,r,b"),
    "rtsd": CLEAN.replace("label,x1,y1,x2,y2", "sign_class,x_from,y_from,width,height").replace("20,30", "19,28"),
    "windows paths": CLEAN.replace("/", "\\"),
}


@pytest.mark.parametrize("form", FORMS)
def test_tables_as_spreadsheets_save_them(form, tmp_path):
    (tmp_path / "t.csv").write_bytes(FORMS[form].encode())
    assert [(r.source, r.label, r.box, r.track) for r in read_table(tmp_path / "t.csv")] == [
        (tmp_path / "a/1.png", "stop", (1, 2, 20, 30), "t1"),
        (tmp_path / "b/2.png", "yield", None, "t2"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("20", "wide"), "line 2.*not four numbers"),
        (CLEAN.replace("yield", ""), "line 3.*label is empty"),
        (CLEAN.replace("1,2,20", "21,2,20"), "line 2.*x1, y1, x2, y2"),
        ("path,label,x,y,w,h\na.png,stop,1,2,3,4", "what box 'x, y' means.*four columns"),
        ("path,label,bbox\na.png,stop,1 2 3 4", "what box 'bbox' means"),
        ("path,label,bbox_0,bbox_1,bbox_2,bbox_3\na.png,stop,1,2,3,4", "what box 'bbox_0"),
        ("path,label,x_a,y_a,x_b,y_b\na.png,stop,1,2,3,4", "what box 'x_a"),
        ("path,label,col1,row1,col2,row2\na.png,stop,1,2,3,4", "four columns"),
        ("path,label,xtl,ytl\na.png,stop,1,2", "four columns"),
        (CLEAN.replace("stop", '"stop'), "line 2.*quote"),
        (CLEAN.replace("stop", '"stop').replace("yield", 'yield"'), "line 2.*quote"),
        (CLEAN.replace("stop", "stop, all way"), "line 2.*more cells"),
        ("path,label,split\na.png,stop,train\nb.png,stop,tset", "line 3.*tset"),
        ("a.png,stop", "no row of headings"),
        ("path,label\n", "no rows"),
    ],
)
def test_bad_tables_name_the_line_and_cause(text, cause, tmp_path):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(StickerproofError, match=f"t.csv.*{cause}"):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Straße", "30€", "½", "ÄÖÜ", "men’s", "cédez le passage", "°"])
def test_short_files_in_excels_encodings(word, encoding, tmp_path):
    for text in (f"{word}\n", f"path,label\n1.png,{word}\n"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "t.csv") == text


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("xtl,ytl,xbr,ybr", "10,20,40,60"),
        ("leftCol,topRow,rightCol,bottomRow", "10,20,40,60"),
        ("ulx,uly,lrx,lry", "10,20,40,60"),
        ("x0,y0,x1,y1", "10,20,40,60"),
        ("width,height,xmin,ymin,xmax,ymax", "200,100,10,20,40,60"),
        ("bbox_x,bbox_y,bbox_width,bbox_height,image_width", "10,20,30,40,200"),
        ("width,height,bbox_x,bbox_y,bbox_w,bbox_h", "200,100,10,20,30,40"),
        ("bbox_x1,bbox_y1,bbox_x2,bbox_y2", "10,20,40,60"),
        ("left,top,w,h", "10,20,30,40"),
        ("x_center,y_center,width,height", "0.125,0.4,0.15,0.4"),
    ],
)
def test_every_form_of_box(headings, cells, tmp_path):
    Image.new("RGB", (200, 100)).save(tmp_path / "a.png")
    (tmp_path / "t.csv").write_text(f"image_name,category,{headings}\na.png,stop,{cells}\n")
    assert [(crop.label, crop.box) for crop in read_table(tmp_path / "t.csv")] == [("stop", (10, 20, 40, 60))]


def test_a_note_may_span_lines(tmp_path):
    (tmp_path / "t.csv").write_text('path,label,note\na.png,stop,"bent,\nand faded"\nb.png,yield,\n')
    assert [crop.label for crop in read_table(tmp_path / "t.csv")] == ["stop", "yield"]


@pytest.mark.parametrize("mark", [",", ".", "\xa0"])
def test_thousands_and_totals(mark, tmp_path):
    (tmp_path / "gt.txt").write_text(f"a.ppm;1{mark}024;20;1{mark}060;60;14\nTotal;1;2;3;4;5\n")
    assert [crop.box for crop in read_table(tmp_path / "gt.txt")] == [(1024, 20, 1060, 60)]


@pytest.mark.parametrize(
    "column", ["phase train test", "is_train 1 0", "is_valid False True", "subset training testing"]
)
def test_a_split_under_any_heading(column, tmp_path):
    (tmp_path / "t.csv").write_text("path,label,{}\na.png,stop,{}\nb.png,stop,{}".format(*column.split()))
    assert [crop.split for crop in read_table(tmp_path / "t.csv")] == ["train", "test"]


@pytest.mark.parametrize(("word", "encoding"), [("Стоп", "cp1251"), ("禁止通行", "gbk"), ("Στάση", "cp1253")])
def test_another_code_page_is_refused_and_not_garbled(word, encoding, tmp_path):
    (tmp_path / "names.txt").write_bytes(f"{word}\nyield\n".encode(encoding))
    with pytest.raises(StickerproofError, match=r"names.txt.*save it as UTF-8"):
        read_text(tmp_path / "names.txt")


def test_an_empty_name_is_refused(tmp_path):
    (tmp_path / "names.json").write_text('["stop", ""]')
    with pytest.raises(StickerproofError, match=r"names.json: class 1 has an empty name"):
        read_classes(tmp_path / "names.json")


@pytest.mark.parametrize("name", ["coco.json", "Annotations/a.xml"])
def test_an_empty_label_file_is_named(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    with pytest.raises(StickerproofError, match=f"to use {name}"):
        list_crops(tmp_path)
