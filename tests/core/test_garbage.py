import gc

import pytest

from sdcor_spark.core.garbage import collection_paused


@pytest.mark.parametrize("was_on", [True, False])
def test_collection_is_left_as_it_was_found_even_after_an_error(was_on):
    (gc.enable if was_on else gc.disable)()
    try:
        with pytest.raises(KeyError) as raised, collection_paused():
            raise KeyError(gc.isenabled())
        assert (raised.value.args, gc.isenabled()) == ((False,), was_on)
    finally:
        gc.enable()
