"""Files of synthetic tissue, and the requests that bring them in."""

import base64
import io
import zipfile

import cv2
import numpy as np
import pytest
import tifffile

from support.cases import section
from support.clients import run_jobs

on_both_databases = pytest.mark.parametrize("database_kind", ["sqlite", "postgresql"])
TUS = {"Tus-Resumable": "1.0.0"}
SIZE = (640, 480)


def tiff(pixels, mpp=0.25, **options):
    file = io.BytesIO()
    resolution = {"resolution": (1e4 / mpp, 1e4 / mpp), "resolutionunit": "CENTIMETER"} if mpp else {}
    tifffile.imwrite(file, pixels, **resolution, **options)
    return file.getvalue()


def he(mpp=0.25):
    return tiff(section(*SIZE).he, mpp)


def phh3(mpp=0.25):
    return tiff(section(*SIZE).phh3, mpp)


def speck(seed, mpp=0.25):
    """A small image that is like no other."""
    return tiff(np.random.default_rng(seed).integers(0, 255, (64, 96, 3), np.uint8), mpp)


def turned(pixels, degrees, shift=(0, 0)):
    """The image turned and shifted, and the matrix from its old positions to its new."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    matrix[:, 2] += shift
    moved = cv2.warpAffine(pixels, matrix, (width, height), flags=cv2.INTER_CUBIC, borderValue=(240, 240, 240))
    # OpenCV counts from the centre of the first pixel.
    matrix[:, 2] += 0.5 - matrix[:, :2] @ (0.5, 0.5)
    return moved, matrix


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def begin(client, name, size, **headers):
    metadata = "filename " + base64.b64encode(name.encode()).decode()
    return client.post(
        "/api/v1/uploads", headers=TUS | {"Upload-Length": str(size), "Upload-Metadata": metadata} | headers
    )


def send(client, url, offset, data):
    headers = TUS | {"Upload-Offset": str(offset), "Content-Type": "application/offset+octet-stream"}
    return client.patch(url, headers=headers, content=data)


def upload(client, name, data):
    url = begin(client, name, len(data)).headers["location"]
    assert not data or send(client, url, 0, data).status_code == 204
    return url.rpartition("/")[2]


def add_slide(client, name, data, *, opened=True):
    slide = client.ok("POST", "/api/v1/slides", {"uploads": [upload(client, name, data)]})
    return settled(client, "slides", slide) if opened else slide


def add_case(client, he_slide, phh3_slide=None, *, name="A case", prepared=True, **more):
    ids = {"he_slide_id": he_slide["id"], "phh3_slide_id": phh3_slide and phh3_slide["id"]}
    case = client.ok("POST", "/api/v1/cases", {"name": name} | ids | more)
    return settled(client, "cases", case) if prepared else case


def settled(client, kind, row):
    run_jobs()
    return client.ok("GET", f"/api/v1/{kind}/{row['id']}")


def listed(client, kind):
    run_jobs()
    return client.ok("GET", f"/api/v1/{kind}?limit=1000")["items"]


def states(case):
    return case["he_state"], case["phh3_state"]


def stored_files(site):
    folders = ("uploads", "slides", "previews", "pyramids")
    return sorted(path for folder in folders for path in (site / folder).rglob("*") if path.is_file())


def tile(client, url):
    response = client.get(url)
    assert response.status_code == 200, response.text
    return cv2.imdecode(np.frombuffer(response.content, np.uint8), cv2.IMREAD_COLOR_RGB)


def difference(one, other):
    return np.abs(one.astype(float) - other).mean()
