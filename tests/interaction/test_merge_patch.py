from hypothesis import given
from hypothesis import strategies as st

from structip_web.interaction.merge_patch import apply_patch, compute_patch

keys = st.sampled_from("abc")
values = st.recursive(
    st.integers(0, 2) | st.lists(st.integers(0, 2), max_size=2), lambda children: st.dictionaries(keys, children)
)
documents = st.dictionaries(keys, values)


@given(documents, documents)
def test_applying_computed_patch_gives_new_document(old, new):
    assert apply_patch(old, compute_patch(old, new)) == new


def test_patch_contains_only_changes():
    assert compute_patch({"a": {"b": 1, "c": 2}, "d": 3}, {"a": {"b": 1, "c": 5}}) == {"a": {"c": 5}, "d": None}
