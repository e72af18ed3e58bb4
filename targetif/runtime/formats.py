"""Telling a file's format: CSV and its relatives (compressed too), Parquet, or a workbook."""

import re
from pathlib import Path

from targetif.errors import FileError, UsageError
from targetif.runtime.packing import ZIP, InputFile
from targetif.runtime.sheet import Sheet

PARQUET_SUFFIXES = (".parquet", ".pq")

_OLD_EXCEL, _PARQUET = b"\xd0\xcf\x11\xe0", b"PAR1\x15"
# Other formats, by their first bytes.
_OTHERS = {
    "a Feather or Arrow file": rb"(ARROW1|FEA1)\0|\xff\xff\xff\xff",
    "a Stata file": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "a DuckDB database": rb".{8}DUCK..\0\0",
    "a SQLite database": rb"SQLite format 3\0",
    "JSON or JSON Lines": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"]*("\s*:|\Z)',
    "an SPSS file": rb"\$FL[23]",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[AX][23]\n|X\n\0\0\0",
    "an ORC file": rb"ORC[\0-\x08\x0e-\x1f]|ORC.[\0-\x08]",
    "an Avro file": rb"Obj\x01",
    "an HDF5 file": rb"\x89HDF",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a PDF document": rb"%PDF-",
    "a web page or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
}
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
    for name, start in _OTHERS.items():
        if re.match(start, file.start(), re.DOTALL):
            raise FileError(
                f"{path} is {name}, which targetif does not read. Save the table as Parquet or CSV."
            )
    from targetif.runtime.delimited import DelimitedSheet

    return DelimitedSheet(file, encoding, delimiter)
