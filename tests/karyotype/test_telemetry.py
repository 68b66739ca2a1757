"""onnxruntime queues its telemetry in files under HOME and TMPDIR, so both must stay empty."""

import subprocess
import sys

import pytest

from structip_web.imaging import encode_image
from structip_web.karyotype.synthetic import draw_spread

ENTRY_POINTS = {
    "library": ["-c", "import sys; from structip_web import karyotype; print(karyotype.analyze(sys.argv[1]).iscn)"],
    "command": ["-m", "structip_web", "karyotype"],
}


@pytest.mark.slow
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_analysing_a_spread_writes_no_telemetry_file(tmp_path, entry_point):
    spread_path, home_directory = tmp_path / "spread.png", tmp_path / "home"
    spread_path.write_bytes(encode_image(draw_spread().image, "png"))
    home_directory.mkdir()
    # Nothing is inherited: onnxruntime also disables telemetry when CI is set, which would hide a failure.
    environment = {"HOME": str(home_directory), "TMPDIR": str(home_directory)}

    command = [sys.executable, *ENTRY_POINTS[entry_point], spread_path]
    output = subprocess.check_output(command, env=environment, text=True)

    assert "46,XY" in output
    assert list(home_directory.rglob("*")) == []
