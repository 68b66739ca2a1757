"""A minimal item and action, for tests that do not depend on the task."""

from tests.support.pairs import make_point_file, make_point_sets


def make_point_files(point_count=12, seed=0):
    """Return two point files by upload role, with corresponding rows, so that m1 matches f1."""
    moving, fixed = make_point_sets(point_count, seed)
    return {"moving": make_point_file("moving.csv", moving), "fixed": make_point_file("fixed.csv", fixed[::-1])}


def build_set_action(point_id, partner_id):
    return {"type": "set", "point": point_id, "partner": partner_id}
