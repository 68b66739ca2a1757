"""Measure the cost of an action on a pair of large synthetic point sets, through HTTP to a real server."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from time import perf_counter

import click
import numpy as np
from latency import read_process_metrics

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from structip_web.matching.points.synthetic import make_warped_points, scramble_points
from tests.support.instance import Client, Instance
from tests.support.pairs import PairDriver, make_point_file

ROUND_COUNT = 3


def measure_actions(instance: Instance, client: Client, point_count: int) -> dict[str, np.ndarray]:
    """Return the median (server CPU time, response time) of each action, in milliseconds."""
    rng = np.random.default_rng(0)
    moving, fixed, truth = scramble_points(*make_warped_points(round(point_count / 0.85), rng, noise=0.2), rng)
    pair = PairDriver(client, moving=make_point_file("moving.csv", moving), fixed=make_point_file("fixed.csv", fixed))
    revision, samples = client.get_snapshot(pair.id)["revision"], defaultdict(list)
    for index, other_index in np.flatnonzero(truth >= 0)[: 2 * ROUND_COUNT].reshape(-1, 2):
        point_id, partner_id = f"m{index + 1}", f"f{truth[index] + 1}"
        actions = {
            "Confirm a pair": {"type": "set", "point": point_id, "partner": partner_id},
            "Move a point": {"type": "move", "point": point_id, "to": (moving[index] + 0.2).tolist()},
            "Set a wrong partner": {"type": "set", "point": point_id, "partner": f"f{truth[other_index] + 1}"},
            "Undo": {"type": "undo"},
        }
        for name, action in actions.items():
            start = read_process_metrics(instance)["process_cpu_seconds_total"], perf_counter()
            client.act(pair.id, action, revision=revision).raise_for_status()
            end = read_process_metrics(instance)["process_cpu_seconds_total"], perf_counter()
            samples[name].append(1000 * np.subtract(end, start))
            revision += 1
    return {name: np.median(times, axis=0) for name, times in samples.items()}


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as directory, Instance(Path(directory, "data")).with_users() as instance:
        client = instance.create_client("annotator")
        small, large = (measure_actions(instance, client, point_count) for point_count in (5000, 20_000))
    click.echo("| Action | 5,000 points: CPU ms | Response ms | 20,000 points: CPU ms | Response ms | CPU ratio |")
    click.echo("|---|---:|---:|---:|---:|---:|")
    for name in small:
        cells = " | ".join(f"{milliseconds:,.0f}" for milliseconds in (*small[name], *large[name]))
        click.echo(f"| {name} | {cells} | {large[name][0] / small[name][0]:.1f} |")


if __name__ == "__main__":
    main()
