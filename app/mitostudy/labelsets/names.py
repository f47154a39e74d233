"""How cases are named in the tables that leave the app."""

import re
from collections import Counter
from collections.abc import Sequence

from mitostudy.exchange.tables import plain_name
from mitostudy.slides.tables import Case


def distinct_names(cases: Sequence[Case]) -> dict[int, str]:
    """By id. Two cases may be called alike, as when two organisers brought them, and must not be taken for one."""
    looks = {case.id: (plain_name(case.name), *re.findall(r"\d+", case.name)) for case in cases}
    uses = Counter(looks.values())
    return {case.id: case.name + (f" (case {case.id})" if uses[looks[case.id]] > 1 else "") for case in cases}
