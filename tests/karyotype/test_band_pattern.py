from unittest.mock import patch

import pytest

from structip_web import karyotype
from structip_web.karyotype import synthetic
from structip_web.karyotype.evidence import build_evidence
from structip_web.karyotype.export.records import CaseRecord, CellRecord
from structip_web.karyotype.export.result import compute_result
from structip_web.karyotype.solving import compute_hypothesis
from structip_web.karyotype.vision.editing import join_findings

pytestmark = pytest.mark.slow


def analyze_with_profiles(transform_profile):
    """Return a synthetic spread whose band profiles went through `transform_profile`, and its analysis."""
    get_profile = synthetic._get_normal_profile

    def get_transformed_profile(label):
        profile = get_profile(label)
        return profile._replace(intensities=transform_profile(profile.intensities))

    with patch.object(synthetic, "_get_normal_profile", get_transformed_profile):
        spread = synthetic.draw_spread(3, crossings=0)
    return spread, karyotype.analyze_spread(spread.image.astype("f4") / 255)


def get_kept(cell):
    return [chromosome for chromosome in cell.chromosomes if chromosome.label]


def test_g_bands_give_no_warning():
    assert analyze_with_profiles(lambda profile: profile)[1].band_warning is None


def test_reversed_bands_are_named_and_every_label_is_doubtful():
    spread, cell = analyze_with_profiles(lambda profile: 1.3 - profile)
    assert cell.band_warning == "reversed"
    chromosomes = get_kept(cell)
    assert all(chromosome.needs_review and not chromosome.rearrangement for chromosome in chromosomes)
    true_labels = [spread.labels[abs(spread.boxes - each.box).sum(1).argmin()] for each in chromosomes]
    assert sum(each.label == label for each, label in zip(chromosomes, true_labels, strict=True)) >= 35
    assert join_findings(cell, cell.findings[:2])[0].structure is None

    record = CellRecord(1, "cell", compute_hypothesis(build_evidence(cell, "spread"), {}), lambda: cell.image)
    result = compute_result(CaseRecord([record], None))
    assert result.banding.startswith("R,")
    assert "Cell 1 has R bands, so it was not checked for structure." in result.provisional
