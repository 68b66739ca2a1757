import io
import json
from itertools import permutations

import numpy as np
import pytest
from rich.console import Console

from structip_web.errors import InputError
from structip_web.matching.points.synthetic import make_warped_points, scramble_points
from structip_web.papers import correspondence
from structip_web.papers.correspondence import METHODS, Pair, cmu, experiment, hungarian, icp, structip


def rotate_points(xy, angle):
    return xy @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


def make_shifted_pair(seed):
    """Return a pair with a large translation and a small rotation."""
    rng = np.random.default_rng(seed)
    moving, fixed = make_warped_points(20, rng)
    return Pair(
        *scramble_points(moving, rotate_points(fixed, 0.25) + 900, rng, drop_fraction=0, apply_similarity=False)
    )


@pytest.fixture
def data_directory(tmp_path):
    """A directory with synthetic sequences of eight points that rotate and translate."""
    rng = np.random.default_rng(0)
    for name in ("house", "hotel"):
        (tmp_path / name).mkdir()
        xy = rng.uniform(0, 300, (8, 2))
        for k in range(81):
            frame = rotate_points(xy, k / 100) + 2 * k
            np.savetxt(tmp_path / name / f"{k:03}.csv", frame, delimiter=",", header="x,y", comments="")
    return tmp_path


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("trust", [1, 0.9, 0.6])
def test_hungarian_maximises_equation_10(seed, trust):
    moving, fixed = np.random.default_rng(seed).uniform(0, 6, (2, 5, 2))
    rejected_partner = int(hungarian(moving, fixed, []).partner[1])

    def compute_posterior(labelling):
        confirmation_likelihood = trust if labelling[0] == 3 else (1 - trust) / 5
        rejection_likelihood = 1 - trust if labelling[1] == rejected_partner else trust
        return (
            confirmation_likelihood
            * rejection_likelihood
            * np.exp(-np.linalg.norm(moving - fixed[list(labelling)], axis=1).sum())
        )

    answer = hungarian(moving, fixed, [(0, 3)], [(1, rejected_partner)], trust)
    assert tuple(answer.partner) == max(permutations(range(5)), key=compute_posterior)
    assert answer.cost == pytest.approx(np.linalg.norm(moving - fixed[answer.partner], axis=1).sum())


def test_hungarian_leaves_points_unmatched_only_when_required():
    line = np.array([[0.0, 0], [10, 0], [20, 0]])
    assert hungarian(line, line[1:], []).partner.tolist() == [-1, 0, 1]
    assert hungarian(line, line[1:], [(1, None)]).partner.tolist() == [0, -1, 1]


def test_icp_recovers_rotation_that_hungarian_does_not():
    moving, fixed, truth = make_shifted_pair(0)
    assert (hungarian(moving, fixed, []).partner != truth).any()
    np.testing.assert_array_equal(icp(moving, fixed, []).partner, truth)


@pytest.mark.parametrize("method", METHODS.values())
@pytest.mark.parametrize("seed", range(3))
def test_simulated_users_reach_true_labelling(method, seed):
    pair = make_shifted_pair(seed)
    session = correspondence.correct_by_set(method, pair)
    assert session.confirmed == [(i, pair.truth[i]) for i, _ in session.confirmed]
    assert session.hamming.index(0) == session.iteration_count == len(session.confirmed)
    assert correspondence.correct_by_set(method, pair, slips=0.3, seed=seed).hamming[-1] == 0
    assert correspondence.correct_by_false(method, pair).hamming[-1] == 0


def test_only_soft_trust_corrects_user_errors():
    hard, soft = (correspondence.set_every_point(structip, make_shifted_pair(0), trust=t, slips=0.2) for t in (1, 0.9))
    assert soft.hamming[-1] == 0 < hard.hamming[-1]


@pytest.mark.slow
def test_reproduce_prints_and_saves_results(data_directory, monkeypatch):
    monkeypatch.setattr(experiment, "FRAME_GAPS", (80,))
    monkeypatch.setattr(experiment.report, "FRAME_GAPS", (80,))
    monkeypatch.setattr(experiment.report, "PUBLISHED_RATIOS", {"hotel": (1.08,), "house": (0.91,)})
    output, output_directory = io.StringIO(), data_directory / "new" / "out"
    results = json.loads(
        json.dumps(correspondence.reproduce(data_directory, output_directory, Console(file=output, width=120)))
    )

    first, last = (np.loadtxt(data_directory / "hotel" / f"{k:03}.csv", delimiter=",", skiprows=1) for k in (0, 80))
    expected_hamming = (hungarian(first, last, []).partner != np.arange(8)).sum()
    run = results["hungarian"]["hotel"]["80"]
    assert run["initial_hamming"] == expected_hamming > 0
    assert len(run["hamming"]) == len(run["cost"]) == run["max_iterations"] + 1
    assert results["structip"]["hotel"]["80"]["max_iterations"] == 0
    expected_cell = f"{expected_hamming:.2f} / {run['max_iterations']}"
    assert expected_cell in output.getvalue()
    assert f"| Hotel F80 | 1.08 | {expected_cell}" in (output_directory / "correspondence.md").read_text()
    assert len(list(output_directory.glob("*.png"))) == 2


def test_frame_columns_are_read_by_header(data_directory):
    (data_directory / "house" / "007.csv").write_text(
        "Y;X\n" + "".join(f"{row},5;7\n" for row in range(cmu.read_sequence(data_directory / "house").shape[1]))
    )
    assert cmu.read_sequence(data_directory / "house")[7, 1].tolist() == [7, 1.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "has 80 frames"),
        (b"x,y\n1,2\n3,oops\n", "007.csv"),
        (b"x,y\n1,2\n3,nan\n", "007.csv"),
        (b"\xff\xfe", "007.csv"),
        (b"x,y\n", "007.csv"),
        (b"x,y\n1,2\n3,4\n", "differ in their number"),
    ],
)
def test_invalid_data_error_describes_expected_format(data_directory, content, message):
    frame = data_directory / "house" / "007.csv"
    frame.unlink() if content is None else frame.write_bytes(content)
    with pytest.raises(InputError, match=f"{message}.*Caetano"):
        correspondence.reproduce(data_directory, None, Console(quiet=True))
