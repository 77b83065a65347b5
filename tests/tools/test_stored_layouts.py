import pytest

from tests.tools import layouts


@pytest.mark.parametrize("name", layouts.stored())
def test_what_other_tools_wrote_gives_their_boxes_and_names(name, tmp_path):
    layouts.assert_read_back(name, layouts.stored()[name], tmp_path)
