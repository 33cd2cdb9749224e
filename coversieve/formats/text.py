"""Files and pipes to text. A workbook's sheets become the text that it would save as CSV."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import webencodings
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from coversieve.errors import InputError

MAX_TEXT_BYTES = 256 << 20
_ZIP = b"PK\3\4"
_EXCEL_97 = b"\xd0\xcf\x11\xe0"


def check_text_size(size: int, limit: int = MAX_TEXT_BYTES) -> None:
    if size > limit:
        raise InputError(f"The file is past the limit of {limit:,} bytes for such text. Split it.")


def read_sheets(path: Path, errors: str = "strict") -> list[str]:
    """The text of a file, or of each sheet that a workbook shows. A pipe can be read only once."""
    try:
        check_text_size(path.stat().st_size)
        with path.open("rb") as file:
            # Asking for the limit would set aside that much, however small the file.
            content = file.read(-1 if path.is_file() else MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}. Check the path.") from None
    check_text_size(len(content))
    if not content.startswith((_ZIP, _EXCEL_97)):
        return [_decoded(content, errors)]
    try:
        return list(_sheets(content))
    except (CalamineError, BadZipFile) as error:
        raise InputError(
            f"The file is an archive, or a workbook that is damaged or locked ({error}). "
            "Unpack it, or save it as .xlsx with no password."
        ) from None


def read_text(path: Path, errors: str = "strict") -> str:
    first, *others = read_sheets(path, errors) or [""]
    if others:
        raise InputError("The workbook has several sheets. Hide or remove all but one.")
    return first


def _decoded(content: bytes, errors: str) -> str:
    remedy = "Save it as UTF-8, or from a spreadsheet as CSV UTF-8, Unicode text or .xlsx."
    try:
        text: str = webencodings.decode(content, "utf-8", errors)[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} is not {error.encoding.upper()}, and an older encoding such as "
            f"Windows-1252 cannot be told from its bytes. {remedy}"
        ) from None
    if "\0" in text:
        raise InputError(
            f"The file holds NUL bytes: it is no text, or UTF-16 with no byte-order mark. {remedy}"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _sheets(content: bytes) -> Iterator[str]:
    if content.startswith(_ZIP):
        check_text_size(sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    has_merges = b"opendocument" not in content[:100]  # those of .ods cannot be read
    for about in workbook.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=has_merges)
            if sheet.end is None:
                continue
            # A stray cell in a far corner would make a row of each line above it.
            check_text_size(8 * (sheet.end[0] + 1) * (sheet.end[1] + 1))
            rows = [list(map(_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
            # A cell that is merged down several rows, such as a work's name, holds for each.
            for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[column : column + 1] = rows[top][column : column + 1]
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
            yield text.getvalue()


def _shown(value: object) -> str:
    """Workbooks hold every number as a float, IDs too."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
