import pytest

from amrkit_core.threads import ahead, prefetched


def failing():
    yield from range(5)
    raise ValueError("damaged")


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_results_keep_their_order_and_come_before_a_fault(depth):
    seen = []
    with pytest.raises(ValueError, match="damaged"):
        seen.extend(prefetched(ahead(lambda k: k * k, failing(), depth), depth))
    assert seen == [0, 1, 4, 9, 16]


def test_only_a_few_items_are_made_in_advance():
    source = iter(range(100))
    items = prefetched(ahead(abs, source, 2), 2)
    assert next(items) == 0
    items.close()
    assert next(source) <= 5
