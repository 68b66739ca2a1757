"""What a cell's files show. It is detected from the images unless a user gives it."""

from typing import Literal

InputKind = Literal["spread", "cutouts", "sheet"]
CUTOUT_REGION_MESSAGE = "A region applies to a spread or a sheet, not to cut-outs."
