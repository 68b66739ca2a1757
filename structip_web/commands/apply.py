"""The `structip apply` command."""

from dataclasses import replace
from pathlib import Path

import click

from structip_web.commands.matching_options import INPUT_FILE, unit_option
from structip_web.commands.output import save_file

IMAGE_FORMAT_BY_EXTENSION = {".png": "png", ".tif": "tiff", ".tiff": "tiff"}


@click.command()
@click.argument("transform", type=INPUT_FILE)
@click.argument("input_path", metavar="INPUT", type=INPUT_FILE)
@click.option(
    "--out", "output_path", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The file to write."
)
@click.option("--inverse", is_flag=True, help="Map from the fixed image to the moving one.")
@click.option(
    "--labels/--no-labels",
    default=None,
    help="Whether an image is a label mask, which is not interpolated. By default this is detected.",
)
@unit_option
@click.option("--pixel-size", type=float, metavar="MICROMETRES", help="Replaces that of the image that INPUT lies on.")
@click.option("--moving", type=INPUT_FILE, help="The moving image, if TRANSFORM does not describe it.")
@click.option("--fixed", type=INPUT_FILE, help="The fixed image, if TRANSFORM does not describe it.")
def command(
    transform: Path,
    input_path: Path,
    output_path: Path,
    inverse: bool,
    labels: bool | None,
    unit: str,
    pixel_size: float | None,
    moving: Path | None,
    fixed: Path | None,
) -> None:
    """Map INPUT from the moving image to the fixed one through TRANSFORM, a transform.json.

    INPUT is a table, a point file, a GeoJSON file, an image or a label mask.
    """
    from structip_web.errors import InputError
    from structip_web.imaging import is_image, open_source
    from structip_web.matching import Registration, apply_transform
    from structip_web.matching.io.inputs import read_image_input

    if output_path.exists() and any(
        path and output_path.samefile(path) for path in (transform, input_path, moving, fixed)
    ):
        raise InputError(f"{output_path} is an input, and would be overwritten. Choose another --out.")
    registration, source = Registration.from_file(transform), open_source(input_path)
    if moving:
        registration = replace(registration, moving=read_image_input(moving, allow_slide=True).image_info)
    if fixed:
        registration = replace(registration, fixed=read_image_input(fixed, allow_slide=True).image_info)
    image_format = IMAGE_FORMAT_BY_EXTENSION.get(output_path.suffix.lower())
    if is_image(source):
        if image_format is None:
            raise click.UsageError("An image is written as PNG or TIFF: end --out with .png or .tif.")
        if (registration.moving if inverse else registration.fixed) is None:
            side = "moving" if inverse else "fixed"
            raise click.UsageError(f"{transform.name} does not have the size of the {side} image: add --{side} IMAGE.")
    file = apply_transform(
        registration,
        source,
        inverse=inverse,
        labels=labels,
        unit=unit,
        pixel_size=pixel_size,
        image_format=image_format,
    )
    output_path.parent.mkdir(parents=True, exist_ok=True)
    save_file(file, output_path)
    click.echo("\n".join([*file.notes, f"Wrote {output_path}."]))
