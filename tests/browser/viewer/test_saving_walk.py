"""A seeded random walk of edits through disconnects, lost answers and reloads, against a model of the clicks."""

import random
from collections import Counter

from playwright.sync_api import expect

from support.one_read import near

EDITS = 500
# Far enough apart that a click on one is never taken for a click on another, and all in the first field.
SITES = [(x, y) for x in range(60, 1000, 90) for y in range(60, 560, 90)]


class Model:
    """The label at each site, with the history that undo and redo walk through."""

    def __init__(self):
        self.labels, self.done, self.undone = {}, [], []

    def change(self, site, label):
        self.done.append(self.labels)
        self.undone.clear()
        self.labels = {at: each for at, each in (self.labels | {site: label}).items() if each is not None}

    def step(self, source, target):
        target.append(self.labels)
        self.labels = source.pop()


def lose_the_answer(route):
    route.fetch()
    route.abort()


def test_500_random_edits_with_faults_end_with_both_sides_equal(read):
    chance, model, faults = random.Random(4), Model(), Counter()
    viewer = read.open()
    page = viewer.page
    on_page = {site: viewer.locate(*site) for site in SITES}
    last_added = None

    def mend():
        page.context.set_offline(False)
        page.unroute_all(behavior="wait")

    for _ in range(EDITS):
        site, label, roll = (
            chance.choice([each for each in SITES if each != last_added]),
            chance.randrange(3),
            chance.random(),
        )
        if roll < 0.1 and model.done:
            viewer.press("Control+z")
            model.step(model.done, model.undone)
        elif roll < 0.5 and model.undone:
            viewer.press("Control+y")
            model.step(model.undone, model.done)
        elif site not in model.labels:
            viewer.press(str(label + 1))
            page.mouse.click(*on_page[site])
            model.change(site, label)
            last_added = site
        elif label != model.labels[site]:
            page.mouse.click(*on_page[site])
            viewer.press(str(label + 1))
            model.change(site, label)
        else:
            page.mouse.click(*on_page[site], button="right")
            model.change(site, None)

        fault = chance.choices([None, "disconnect", "lose answers", "mend", "reload"], [88, 4, 2, 4, 2])[0]
        faults[fault] += 1
        if fault == "disconnect":
            page.context.set_offline(True)
        elif fault == "lose answers":
            page.route("**/events", lose_the_answer)
        elif fault == "mend":
            mend()
        elif fault == "reload":
            # The page can load again, but whatever waits must outlive the reload unsent.
            page.unroute_all(behavior="wait")
            page.route("**/events", lambda route: route.abort())
            page.context.set_offline(False)
            viewer.reload()
            viewer.expect_marks(len(model.labels))
            model.done.clear()
            model.undone.clear()

    mend()
    viewer.wait_until_saved()
    assert min(faults.values()) >= 5
    assert len(read.events()) == EDITS
    assert read.marks() == near(*[(*site, label) for site, label in model.labels.items()])
    counts = Counter(model.labels.values())
    expect(page.locator("#labels .count")).to_have_text([str(counts[label]) for label in range(3)])
    # Finishing succeeds only if the page's marks are the server's.
    viewer.finish()
    assert read.row().state == "finished"
