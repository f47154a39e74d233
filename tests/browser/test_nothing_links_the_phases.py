"""Rule 2, checked on everything that a rater's browser receives."""

import io
import itertools
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from PIL import Image

from support import browsing
from support.studies import make_study

# support.cases puts these words in the names of cases, files, patients and tumours.
SECRET = re.compile(rb"secret(case|file|patient|tumour)", re.IGNORECASE)
# The server renews its Date header about once a second, and a busy one less often.
DATE_LAG = timedelta(seconds=10)


def play_and_record(page_of, rater):
    """The responses of one phase as (URL, headers, body), by the alias of the case on screen; None for the list."""
    page, received, dates, aliases = page_of(rater.person), [], [], {}

    def record(route):
        asked = datetime.now(UTC)
        response = route.fetch(max_redirects=0)
        # Two reads may share a date's seconds by chance. It tells nothing if it is the time of asking.
        headers = dict(response.headers)
        dates.append((asked, parsedate_to_datetime(headers.pop("date")), datetime.now(UTC)))
        received.append((route.request.url, headers, response.body()))
        route.fulfill(response=response)

    def mark(viewer):
        aliases[viewer.page.url] = viewer.page.locator("h1").inner_text()
        viewer.click(100, 100)

    page.route("**/*", record)
    page.goto("/")
    browsing.follow(page, "Read")
    browsing.read_phase(page, mark)
    page.unroute_all(behavior="wait")
    assert all(asked - DATE_LAG <= date <= answered for asked, date, answered in dates)
    by_alias = defaultdict(list)
    for response in received:
        by_alias[next((alias for url, alias in aliases.items() if response[0].startswith(url)), None)].append(response)
    return by_alias


def phrases(responses):
    """Every two words in a row. The tiles' pixels, and so their lengths, are the tissue itself."""
    found = set()
    for url, headers, body in responses:
        texts = [url, *(f"{name} {value}" for name, value in headers.items() if name != "content-length")]
        for text in texts if url.endswith(".jpg") else [*texts, body.decode()]:
            found |= set(itertools.pairwise(re.findall(r"[\w.-]+", text)))
    return found


def names(phase):
    """The aliases and addresses of reads on the pages around the viewer."""
    pages = " ".join(body.decode() for url, _, body in phase[None] if "/static/" not in url)
    return set(re.findall(r"/read/\w+|\b[A-Z]{2}-\d{3}\b", pages))


def test_nothing_names_a_case_or_links_its_two_reads(organiser, page_of, time):
    study = make_study(organiser, cases=2)
    [rater] = study.raters
    first = play_and_record(page_of, rater)
    study.wait(time, days=28)
    second = play_and_record(page_of, rater)

    everything = [response for phase in (first, second) for responses in phase.values() for response in responses]
    assert {stain for url, _, _ in everything for stain in re.findall(r"/tiles/(\w+)", url)} == {"he", "phh3"}
    for url, headers, body in everything:
        assert url.startswith("http://localhost:")
        assert not SECRET.search(f"{url} {headers}".encode() + body), url
        if url.endswith(".jpg") and body:
            assert [name for name, _ in Image.open(io.BytesIO(body)).applist] in ([], ["APP0"])

    # What both reads of one case share must be shared by the other case too, and so tell nothing.
    shared = []
    for case in study.cases:
        before, after = (record["alias"] for record in rater.records() if record["case"] == case.name)
        assert len(first[before]) > 3 < len(second[after])
        shared.append(phrases(first[before]) & phrases(second[after]))
    anywhere = [phrases(responses) for phase in (first, second) for alias, responses in phase.items() if alias]
    assert {phrase for phrase in shared[0] ^ shared[1] if sum(phrase in read for read in anywhere) < 3} == set()

    assert len(names(first)) == len(names(second)) == 4
    assert not names(first) & names(second)
