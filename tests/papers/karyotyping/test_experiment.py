import json
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from structip_web.cli import main
from structip_web.papers.karyotyping import classifiers, copenhagen


def run_command(*arguments):
    return CliRunner().invoke(main, ["reproduce", "karyotyping", *map(str, arguments)])


def test_split_by_metaphase_shares_no_cell(data_directory):
    first, second = copenhagen.split_by_metaphase(copenhagen.read_samples(data_directory))
    assert len(first) == len(second) == 88
    assert not {sample.metaphase for sample in first} & {sample.metaphase for sample in second}


def test_assembled_karyotypes_are_complete_and_disjoint():
    labels = np.array([2, 0, 1, 1, 0, 2, 2])
    karyotypes = copenhagen.assemble_karyotypes(labels, np.random.default_rng(0))
    assert labels[karyotypes].tolist() == [[0, 1, 2]] * 2
    assert len(np.unique(karyotypes)) == 6


@pytest.mark.slow
def test_command_without_torch_skips_network_and_reports_it(data_directory, cache_directory, monkeypatch):
    # Setting sys.modules["torch"] to None would break SciPy, which looks up torch.Tensor there.
    monkeypatch.setattr(classifiers, "find_spec", lambda name: None if name == "torch" else find_spec(name))
    result = run_command("--data", data_directory, "--json", "--out", data_directory / "new" / "results")
    results = json.loads(result.stdout)
    assert results["ecgi"]["IAC"]["chromosome"] <= results["ecgi"]["OIC"]["chromosome"] < 10
    assert results["leak_free"]["ecgi"].keys() == results["ecgi"].keys() > results["paper"].keys()
    assert "best" not in results
    assert "it needs torch" in result.stderr

    output_directory = data_directory / "new" / "results"
    assert json.loads((output_directory / "karyotyping.json").read_text()) == results
    assert (
        f"| OIC | 3 | 5.7 | {results['ecgi']['OIC']['chromosome']:.2f} |"
        in (output_directory / "karyotyping.md").read_text()
    )
    with Image.open(output_directory / "karyotyping.png") as plot:
        assert plot.width > 1000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("centromere", "centre", "no column centromere"),
        ("\n0,1,5,a,", "\n0,X,5,a,", "line 2: the class cannot be 'X'"),
        ("\n0,1,5,a,", "\n0,1,99,a,", "line 2: the centromere cannot be '99'"),
        ("\n0,1,5,a,", "\n0,1,5,a,z", "line 2: the string cannot be 'z"),
        ("\n0,1,5,a,", "\n0,1\n", "line 2: expected 5 cells"),
        (",22,5,b,", ",22,5,a,", "One half has no chromosome 22"),
    ],
)
def test_malformed_data_error_names_cause(data_directory, old, new, message):
    path = data_directory / "copenhagen.csv"
    path.write_text(path.read_text().replace(old, new))
    result = run_command("--data", data_directory)
    assert result.exit_code == 1
    assert message in result.stderr


def test_missing_data_error_names_format_and_source(tmp_path):
    result = run_command("--data", tmp_path / "absent", "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert all(fragment in result.stderr for fragment in ("No such file", "copenhagen.csv", "Lundsteen"))
