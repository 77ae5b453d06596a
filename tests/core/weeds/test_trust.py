from dataclasses import replace

import pytest

from agriseg.core.weeds.trust import Findings, warn_of_doubts

GOOD = Findings(ground=1000, plants=100, crop=70, among_rows=90, vague=30)


@pytest.mark.parametrize(
    ("changes", "options", "start"),
    [
        ({}, {}, None),
        ({"among_rows": 5}, {}, "No crop rows"),
        ({"among_rows": 5}, {"expects_rows": False}, None),
        ({"crop": 2}, {}, "Hardly any crop"),
        ({"crop": 0, "plants": 0, "vague": 0}, {}, "Hardly any crop"),
        ({"crop": 0, "among_rows": 0}, {"expects_crop": False}, None),
        ({"vague": 500}, {}, "This imagery is unlike"),
        ({"plants": 950, "crop": 900, "among_rows": 900}, {}, "This imagery is unlike"),
    ],
)
def test_each_doubt_has_its_warning(caplog, changes, options, start):
    warn_of_doubts(replace(GOOD, **changes), **{"expects_crop": True, "expects_rows": True} | options)
    assert [message[: len(start)] for message in caplog.messages] == ([start] if start else [])
