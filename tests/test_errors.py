"""Messages, which each interface words in its own way."""

import ast
import re
from pathlib import Path

from agriseg.errors import InputError, Mention, Message
from agriseg.jobs import JOBS
from agriseg.options import flag, options

ROOT = Path(__file__).parents[1]


def test_only_options_are_spelled_anew_and_never_a_users_text():
    path, remedy = "my --min-area {0}.shp", t"lower {Mention('min_area')}"
    error = InputError(t"{path} has {1234.5:,.0f} m²\nof {'weed'!r}; {remedy}.")
    sent = Message.from_json(error.message.to_json())
    assert str(error) == "my --min-area {0}.shp has 1,234 m² of 'weed'; lower `min_area`."
    assert sent.spell(flag) == "my --min-area {0}.shp has 1,234 m² of 'weed'; lower --min-area."


def test_the_engine_mentions_real_options_and_writes_no_flags():
    known = {name for job in JOBS for name in options(job)}
    for file in [*ROOT.glob("core/**/*.py"), *ROOT.glob("training/**/*.py")]:
        source = file.read_text(encoding="utf-8")
        assert set(re.findall(r"Mention\(['\"](\w+)", source)) <= known, file
        if "argparse" not in source:
            texts = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
            assert not {*re.findall(r"--[a-z-]+", str(texts))} & {*map(flag, known)}, file
