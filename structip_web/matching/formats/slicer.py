"""3D Slicer markups in one axial plane: .fcsv, .mrk.json and the exported control point table.

Slicer loads a 2D image with x along L and y along P, so LPS coordinates need no conversion and RAS negates x and y.
"""

import json
import re
from dataclasses import replace
from itertools import compress
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from structip_web.errors import InputError
from structip_web.imaging import limits
from structip_web.imaging.calibration import parse_unit
from structip_web.imaging.headers import count_cells, find_header
from structip_web.imaging.tables import Table, write_csv
from structip_web.matching.formats import records
from structip_web.matching.formats.records import ImageInfo, PointFile

SIGN_BY_COORDINATE_SYSTEM = {"LPS": 1, "RAS": -1}
COORDINATE_SYSTEM_BY_CODE = {"0": "RAS", "1": "LPS"}
FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
POSITION_DEFINED_STATUS = "2"
MARKUPS_SCHEMA_URL = "https://raw.githubusercontent.com/Slicer/Slicer/main/Modules/Loadable/Markups/Resources/Schema/markups-schema-v1.0.0.json#"

Coordinate = Annotated[float, Field(ge=-limits.MAX_COORDINATE, le=limits.MAX_COORDINATE)]


class ControlPoint(BaseModel):
    label: str = ""
    position: tuple[Coordinate, Coordinate, Coordinate] | Literal[""] = ""
    status: str = Field("defined", alias="positionStatus")


class Markup(BaseModel):
    coordinate_system: Literal["LPS", "RAS"] = Field(alias="coordinateSystem")
    points: list[ControlPoint] = Field(alias="controlPoints")
    unit: str | list[str] = Field("mm", alias="coordinateUnits")  # a list is a UCUM code, its scheme and its name


class MarkupsFile(BaseModel):
    markups: list[Markup] = Field(min_length=1, max_length=1)


def is_json(table: Table) -> bool:
    return table.text.lstrip().startswith("{")


def is_table(table: Table) -> bool:
    return bool(
        re.search(r"# *(Markups fiducial|CoordinateSystem|columns *=)", table.text[:1000], re.IGNORECASE)
        or _detect_exported_coordinate_system(table)
    )


def read_json(table: Table, image: ImageInfo | None) -> PointFile:
    try:
        markup = MarkupsFile.model_validate_json(table.text).markups[0]
    except ValidationError as error:
        first_error = error.errors()[0]
        error_location = "".join(f"{part}: " for part in first_error["loc"][:5])
        raise InputError(
            f"{table.name} is not a 3D Slicer point list: {error_location}{first_error['msg']}."
        ) from error
    enabled_mask = [point.status == "defined" and point.position != "" for point in markup.points]
    records.check_point_count(table.name, sum(enabled_mask))
    labels = [records.sanitize_name(point.label) or str(number) for number, point in enumerate(markup.points, 1)]
    names, skipped_names = records.partition_names(labels, enabled_mask)
    values = np.array([point.position for point in compress(markup.points, enabled_mask)])
    if len(off_plane_indices := records.find_off_plane_indices(values[:, 2:])):
        raise InputError(f"{table.name}, point {names[off_plane_indices[0]]}: {records.NOT_PLANAR_MESSAGE.format('z')}")
    unit = parse_unit(markup.unit if isinstance(markup.unit, str) else "".join(markup.unit[:1]))
    return PointFile(
        "slicer-json",
        values[:, :2] * SIGN_BY_COORDINATE_SYSTEM[markup.coordinate_system],
        names,
        skipped=skipped_names,
        unit=None if unit == "mm" else unit,  # Slicer writes "mm" on an uncalibrated image too.
        row_mask=enabled_mask,
    )


def replace_json_positions(text: str, points: np.ndarray, row_mask: list[bool]) -> str:
    """Return the markups file `text` with `points` as the positions of the control points in `row_mask`."""
    document = json.loads(text)
    (markup,) = document["markups"]
    positions = (points * SIGN_BY_COORDINATE_SYSTEM[markup["coordinateSystem"]]).tolist()
    for control_point, position in zip(compress(markup["controlPoints"], row_mask), positions, strict=True):
        control_point["position"][:2] = position
    return json.dumps(document, indent=1)


def read_table(table: Table, image: ImageInfo | None) -> PointFile:
    if coordinate_system := _detect_exported_coordinate_system(table):
        axis_columns = tuple(coordinate_system.lower())
        headed_table = records.read_headed_table(table, *axis_columns)
        defined_column = headed_table.find_column("defined")
        enabled_mask = [defined_column is None or row.cells[defined_column] != "0" for row in headed_table.rows]
    else:
        coordinate_system, axis_columns = _read_declared_coordinate_system(table), ("x", "y", "z")
        # Slicer 5 adds two cells that its header omits, the first of which is the position status.
        # Files saved on Windows have a carriage return before these cells.
        table = replace(table, text=table.text.replace("\r,", ","))
        headed_table = records.read_headed_table(table, *axis_columns, max_extra_cells=2)
        status_column = count_cells(headed_table.header)
        enabled_mask = [
            count_cells(row) < status_column + 2 or row.cells[status_column] == POSITION_DEFINED_STATUS
            for row in headed_table.rows
        ]
    names, skipped_names = records.partition_names(headed_table.get_names("label"), enabled_mask)
    rows = list(compress(headed_table.rows, enabled_mask))
    values = headed_table.parse_coordinates(*axis_columns, rows=rows)
    records.check_planar(table, rows, values[:, 2:])
    return PointFile(
        "slicer-ras" if coordinate_system == "RAS" else "slicer",
        values[:, :2] * SIGN_BY_COORDINATE_SYSTEM[coordinate_system],
        names,
        skipped=skipped_names,
        row_mask=enabled_mask,
        cells=headed_table.locate_cells(
            *axis_columns[:2], rows=rows, sign=SIGN_BY_COORDINATE_SYSTEM[coordinate_system]
        ),
    )


def write_json(points: np.ndarray, names: list[str], image: ImageInfo | None) -> bytes:
    control_points = [
        {"label": name, "position": [*point, 0]} for name, point in zip(names, points.tolist(), strict=True)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": control_points}
    return json.dumps({"@schema": MARKUPS_SCHEMA_URL, "markups": [markup]}, indent=1).encode()


def write_fcsv(coordinate_system: str, points: np.ndarray, names: list[str], image: ImageInfo | None) -> bytes:
    header = (
        "# Markups fiducial file version = 4.13\n"
        f"# CoordinateSystem = {coordinate_system}\n"
        f"# columns = {FCSV_COLUMNS}\n"
    )
    rows = [
        (number, *point * SIGN_BY_COORDINATE_SYSTEM[coordinate_system], 0, 0, 0, 0, 1, 1, 1, 0, name, "", "")
        for number, (name, point) in enumerate(zip(names, points, strict=True))
    ]
    # Slicer would read a carriage return as part of the last cell.
    return header.encode() + write_csv(rows, include_bom=False).replace(b"\r\n", b"\n")


def _detect_exported_coordinate_system(table: Table) -> str | None:
    return next((name for name in SIGN_BY_COORDINATE_SYSTEM if find_header(table, *name.lower())), None)


def _read_declared_coordinate_system(table: Table) -> str:
    declaration = re.search(r"#\s*CoordinateSystem\s*=\s*(\w+)", table.text[:1000], re.IGNORECASE)
    coordinate_system = COORDINATE_SYSTEM_BY_CODE.get(declaration[1], declaration[1].upper()) if declaration else ""
    if coordinate_system not in SIGN_BY_COORDINATE_SYSTEM:
        raise InputError(f"{table.name} needs a line '# CoordinateSystem = LPS' (or RAS) above its points.")
    return coordinate_system
