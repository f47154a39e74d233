import pytest

from slides.helpers import add_case, listed, settled, speck, stored_files, zipped


@pytest.fixture
def folder(tmp_path, set_setting):
    folder = tmp_path / "import"
    (folder / "batch").mkdir(parents=True)
    for number in (1, 2):
        (folder / "batch" / f"{number}.tif").write_bytes(speck(number))
    (tmp_path / "outside.tif").write_bytes(speck(3))
    set_setting("IMPORT_FOLDER", folder)
    return folder


def take(client, *paths):
    client.ok("POST", "/api/v1/slides/import", {"paths": paths})
    return listed(client, "slides")


def test_imported_slides_are_neither_copied_nor_deleted(organiser, site, folder):
    slides = take(organiser, "batch")
    assert [(slide["name"], slide["state"]) for slide in slides] == [("batch/1.tif", "ready"), ("batch/2.tif", "ready")]
    assert [path for path in stored_files(site) if path.suffix == ".tif"] == []
    organiser.ok("POST", "/api/v1/slides/delete", {"ids": [slide["id"] for slide in slides]})
    assert len(list(folder.rglob("*.tif"))) == 2


def test_importing_again_adds_only_what_is_new(organiser, folder):
    take(organiser, "batch/1.tif")
    assert len(take(organiser, "batch/1.tif")) == 1
    assert len(take(organiser, "")) == len(take(organiser, "batch")) == 2
    assert organiser.html("/slides/import?path=batch").count(">Added<") == 2


def test_an_imported_zip_is_unpacked_into_the_store_and_left_as_it_is(organiser, site, folder):
    (folder / "a.zip").write_bytes(zipped({"a.tif": speck(4)}))
    [slide] = take(organiser, "a.zip")
    assert slide["state"] == "ready"
    organiser.ok("DELETE", f"/api/v1/slides/{slide['id']}")
    assert (stored_files(site), (folder / "a.zip").exists()) == ([], True)


def test_there_is_no_way_out_of_the_import_folder(organiser, folder):
    outside = folder.parent / "outside.tif"
    (folder / "link.tif").symlink_to(outside)
    (folder / "up").symlink_to(folder.parent)
    for path in ("../outside.tif", str(outside), "link.tif", "up/outside.tif", "up", "..", "a\0", "missing.tif"):
        assert "holds no" in organiser.refused("POST", "/api/v1/slides/import", {"paths": [path]})["message"]
        assert organiser.refused("GET", "/api/v1/import-folder", params={"path": path})["status"] == 404
    assert [entry["name"] for entry in organiser.ok("GET", "/api/v1/import-folder")["items"]] == ["batch"]
    assert [slide["name"] for slide in take(organiser, ".")] == ["batch/1.tif", "batch/2.tif"]


@pytest.mark.parametrize(
    ("change", "reason"), [("link", "outside its own folder"), ("gone", "not on the server"), ("other", "has changed")]
)
def test_a_file_that_changed_after_its_import_is_not_cut_until_it_is_back(organiser, folder, change, reason):
    [slide], file = take(organiser, "batch/1.tif"), folder / "batch" / "1.tif"
    file.unlink()
    if change == "link":
        file.symlink_to(folder.parent / "outside.tif")
    elif change == "other":
        file.write_bytes(speck(9) + b"more")
    case = add_case(organiser, slide)
    assert reason in case["he_error"]
    file.unlink(missing_ok=True)
    file.write_bytes(speck(1))
    organiser.ok("POST", f"/api/v1/cases/{case['id']}/retry")
    assert settled(organiser, "cases", case)["he_state"] == "ready"


def test_a_manifest_takes_its_slides_from_the_import_folder(organiser, folder):
    manifest = "case,H&E\nOne,batch\\1.tif\nAgain,batch/1.tif\n"
    organiser.ok("POST", "/api/v1/cases/manifest", files={"file": ("m.csv", manifest)})
    assert [case["he_state"] for case in listed(organiser, "cases")] == ["ready", "ready"]
    assert len(listed(organiser, "slides")) == 1


def test_without_an_import_folder_the_setting_is_named(organiser):
    assert "MITOSTUDY_IMPORT_FOLDER" in organiser.refused("GET", "/api/v1/import-folder")["message"]
    assert "/slides/import" not in organiser.html("/slides")
