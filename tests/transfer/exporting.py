import csv
import io
import zipfile


def download(client, url, **query):
    response = client.get(url, params=query)
    assert response.status_code == 200, response.text
    return response


def rows_of(client, url, *columns, **query):
    rows = csv.DictReader(io.StringIO(download(client, url, format="csv", **query).text))
    return [tuple(row[column] for column in columns) for row in rows]


def unzipped(response):
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def last_audit(study):
    entry = study.organiser.ok("GET", f"{study.api}/audit?limit=1000")["items"][-1]
    return entry["action"], entry["detail"]
