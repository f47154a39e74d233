"""Simulated raters and an organiser, who talk to the real servers and try again as the pages do."""

import base64
import io
import random
import threading
from collections import Counter

import httpx2
import numpy as np
import tifffile

from support.studies import add, relabel, remove


class Refused(Exception):
    pass


def replayed(events):
    """The marks that these changes come to: (x, y, label) by id."""
    marks = {}
    for event in events:
        if event["op"] == "remove":
            del marks[event["mark_id"]]
        else:
            x, y = (event["x"], event["y"]) if event["op"] == "add" else marks[event["mark_id"]][:2]
            marks[event["mark_id"]] = (x, y, event["label"])
    return marks


class Person(threading.Thread):
    """Each request goes to any of the web servers, as behind a load balancer."""

    def __init__(self, client, urls, seed, pause):
        super().__init__(daemon=True)
        self.urls, self.random, self.pause = urls, random.Random(seed), pause
        headers = {"X-CSRF-Token": client.headers["X-CSRF-Token"]}
        cookies = {cookie.name: cookie.value for cookie in client.cookies.jar}
        self.http = httpx2.Client(headers=headers, cookies=cookies, timeout=15, trust_env=False, verify=False)
        self.stopping = threading.Event()
        self.answers = Counter()
        self.problem = None

    def ask(self, method, path, **options):
        """The response, or None where the page would say that it is offline."""
        try:
            response = self.http.request(method, self.random.choice(self.urls) + path, **options)
        except httpx2.TransportError:
            self.answers["none"] += 1
            return None
        self.answers[response.status_code] += 1
        if response.is_client_error:
            raise Refused(f"{method} {path}: {response.status_code} {response.text[:200]}")
        return None if response.is_server_error else response

    def rest(self):
        threading.Event().wait(self.random.expovariate(1 / self.pause))

    def insist(self, method, path, **options):
        while (response := self.ask(method, path, **options)) is None:
            self.rest()
        return response

    def run(self):
        try:
            with self.http:
                self.work()
        except Exception as error:
            self.problem = repr(error)


class Rater(Person):
    """Finishes every read but the last, which stays open. `sent` and `acknowledged` are by the read's token."""

    def __init__(self, client, urls, seed, pause, *, reads, size, labels, clicks):
        super().__init__(client, urls, seed, pause)
        self.reads, self.size, self.labels, self.clicks = reads, size, labels, clicks
        self.sent = {read: [] for read in reads}
        self.acknowledged = dict.fromkeys(reads, 0)
        self.is_on_last_read = False

    def _click(self, read):
        marks, draw = list(replayed(self.sent[read])), self.random
        kind, label = draw.random() if marks else 0, draw.randrange(self.labels)
        if kind < 0.6:
            return add(draw.random() * self.size[0], draw.random() * self.size[1], label)
        return relabel(draw.choice(marks), label) if kind < 0.8 else remove(draw.choice(marks))

    def _deliver(self, read):
        waiting = self.sent[read][self.acknowledged[read] :][:500]
        if response := self.ask("POST", f"/read/{read}/events", json={"events": waiting}):
            assert response.json()["outcomes"] == {event["id"]: "saved" for event in waiting}, response.text
            self.acknowledged[read] += len(waiting)

    def work(self):
        for read in self.reads:
            self.insist("GET", f"/read/{read}")
            self.is_on_last_read, sent = read == self.reads[-1], self.sent[read]
            while not self.stopping.is_set() and (self.is_on_last_read or len(sent) < self.clicks):
                sent.append(self._click(read))
                self._deliver(read)
                self.rest()
            while self.acknowledged[read] < len(sent):
                self._deliver(read)
                self.rest()
            if not self.is_on_last_read:
                marks = [{"id": key, "x": x, "y": y, "label": label} for key, (x, y, label) in replayed(sent).items()]
                self.insist("POST", f"/read/{read}/finish", json={"marks": marks})


class Organiser(Person):
    """Keeps the workers busy with jobs that make, replace and delete files."""

    def __init__(self, client, urls, seed, pause, *, study, case, pixels, analyses):
        super().__init__(client, urls, seed, pause)
        self.study, self.case, self.pixels = study, f"/api/v1/cases/{case.id}", pixels
        self.chores = [self._cut_again, self._add_slide, self._delete_slide, *([self._analyse] if analyses else [])]

    def _cut_again(self):
        if "preparing" not in self.insist("GET", self.case).json().values():
            height, width = self.pixels.shape[:2]
            region = {"x": self.random.randrange(32), "y": 0, "width": width - 32, "height": height}
            self.ask("PUT", f"{self.case}/region", json={"region": region})

    def _uploaded(self):
        return [one for one in self.insist("GET", "/api/v1/slides").json()["items"] if one["name"] == "more.tif"]

    def _add_slide(self):
        if sum(slide["state"] == "opening" for slide in self._uploaded()) > 1:
            return
        file = io.BytesIO()
        tifffile.imwrite(file, np.roll(self.pixels, self.random.randrange(100), 0))
        tus, name = {"Tus-Resumable": "1.0.0"}, base64.b64encode(b"more.tif").decode()
        begin = tus | {"Upload-Length": str(len(file.getvalue())), "Upload-Metadata": f"filename {name}"}
        upload = self.insist("POST", "/api/v1/uploads", headers=begin).headers["location"].rpartition("/")[2]
        send = tus | {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}
        if self.ask("PATCH", f"/api/v1/uploads/{upload}", headers=send, content=file.getvalue()):
            self.ask("POST", "/api/v1/slides", json={"uploads": [upload]})

    def _delete_slide(self):
        if ready := [slide for slide in self._uploaded() if slide["state"] == "ready"]:
            self.insist("POST", "/api/v1/slides/delete", json={"ids": [ready[0]["id"]]})

    def _analyse(self):
        analyses = self.insist("GET", f"{self.study.api}/analyses").json()["items"]
        if not any(one["state"] in ("queued", "running") for one in analyses):
            self.ask("POST", f"{self.study.api}/analyses", json={"radius_um": 5 + self.random.randrange(8)})

    def work(self):
        while not self.stopping.is_set():
            for chore in self.chores:
                try:
                    chore()
                except Refused as refusal:
                    # No read is finished yet, or a deletion whose answer was lost is repeated.
                    if chore not in (self._analyse, self._delete_slide):
                        raise refusal
                self.rest()
