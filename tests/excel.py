"""Small Excel files."""

import zipfile
from io import BytesIO
from xml.sax.saxutils import escape

RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f'<c r="{place}" t="{"b" if isinstance(value, bool) else "n"}"><v>{value + 0}</v></c>'


def workbook_bytes(corner="E9", **sheets):
    file = BytesIO()
    names = links = ""
    with zipfile.ZipFile(file, "w") as book:
        for number, (name, rows) in enumerate(sheets.items(), 1):
            part = f"worksheets/sheet{number}.xml"
            names += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
            links += f'<Relationship Id="r{number}" Type="{RELATIONS}/worksheet" Target="{part}"/>'
            data = ""
            for at, row in enumerate(rows, 1):
                cells = (cell(f"{'ABCDE'[column]}{at}", value) for column, value in enumerate(row))
                data += f'<row r="{at}">{"".join(cells)}</row>'
            content = f'<dimension ref="A1:{corner}"/><sheetData>{data}</sheetData>'
            book.writestr(f"xl/{part}", f"<worksheet>{content}</worksheet>")
        listing = f'<workbook xmlns:r="{RELATIONS}"><sheets>{names}</sheets></workbook>'
        book.writestr("xl/workbook.xml", listing)
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        top = f'<Relationship Id="r" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{top}</Relationships>")
    return file.getvalue()
