"""Telling a file's format: CSV and its relatives (compressed too), Parquet, or a workbook."""

from pathlib import Path

from targetif.errors import UsageError
from targetif.runtime.packing import ZIP, InputFile
from targetif.runtime.sheet import Sheet

PARQUET_SUFFIXES = (".parquet", ".pq")

_OLD_EXCEL, _PARQUET = b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def is_parquet(file: InputFile) -> bool:
    return file.path.suffix.lower() in PARQUET_SUFFIXES or file.start().startswith(_PARQUET)


def open_sheet(
    path: Path, encoding: str | None, delimiter: str | None, sheet: str | None, decimal: str | None
) -> Sheet:
    delimiter = _DELIMITER_NAMES.get(delimiter or "", delimiter)
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'):
        raise UsageError(f"--delimiter must be one character, or the word tab or space, not {delimiter!r}.")
    if path.is_dir():
        from targetif.runtime.folder import open_folder

        return open_folder(path)
    file = InputFile(path)
    if is_parquet(file):
        from targetif.runtime.parquet import ParquetPart, ParquetSheet

        return ParquetSheet([ParquetPart(file)])
    if file.start().startswith((ZIP, _OLD_EXCEL)):
        from targetif.runtime.workbook import WorkbookSheet

        return WorkbookSheet(file, sheet, "," if decimal == "comma" else ".")
    from targetif.runtime.delimited import DelimitedSheet

    return DelimitedSheet(file, encoding, delimiter)
