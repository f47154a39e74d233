from sqlalchemy import event

from mitostudy.core.database import engine, transaction
from mitostudy.slides.tables import Case, Slide
from support.cases import make_cases
from support.clients import Client, make_person


def copy_of(row, **changes):
    kept = {column.key: getattr(row, column.key) for column in row.__table__.columns if column.key != "id"}
    return type(row)(**kept | changes)


def count_queries(client, url):
    statements = []

    def note(*arguments):
        statements.append(arguments[2])

    event.listen(engine(), "before_cursor_execute", note)
    assert client.get(url).status_code == 200
    event.remove(engine(), "before_cursor_execute", note)
    return len(statements)


def test_lists_need_no_more_queries_for_1000_slides_and_500_cases_than_for_one(organiser):
    [case] = make_cases(organiser.person, 1, size=(64, 64))
    urls = ["/slides", "/cases", "/cases/new", "/slides/1", "/cases/1", "/api/v1/slides", "/api/v1/cases"]
    few = [count_queries(organiser, url) for url in urls]
    with transaction() as db:
        case, slide = db.get_one(Case, case.id), db.get_one(Slide, case.he_slide_id)
        slides = [copy_of(slide, name=f"{number // 2}_{('HE', 'PHH3')[number % 2]}.tif") for number in range(1000)]
        db.add_all(slides)
        db.flush()
        db.add_all([copy_of(case, name=f"Case {n}", he_slide_id=slides[n].id) for n in range(500)])
    assert [count_queries(organiser, url) for url in urls] == few
    assert organiser.html("/cases").count('name="ids[]"') == 100
    assert ">Case 100<" in organiser.html("/cases?page=2")
    assert organiser.html("/slides?q=499_phh3").count('name="ids[]"') == 1


def test_each_page_says_what_to_do_next(organiser):
    assert 'href="/slides">Add slides first' in organiser.html("/cases")
    assert 'href="/slides">Add slides' in organiser.html("/cases/new")
    [case] = make_cases(organiser.person, 1, phh3=False, size=(64, 64))
    assert "Go to the cases" in organiser.html("/slides")
    for page in ("/cases", f"/cases/{case.id}"):
        assert 'href="/studies/new">Make a study' in organiser.html(page)
    organiser.ok("DELETE", f"/api/v1/cases/{case.id}")
    assert 'href="/cases/new">Make cases' in organiser.html("/slides")


def test_slides_and_cases_are_seen_and_used_by_their_owner_alone(organiser):
    [case] = make_cases(organiser.person, 1, size=(64, 64))
    other = Client(make_person("other@example.org", organiser=True, admin=True))
    [own] = make_cases(other.person, 1, phh3=False, size=(64, 64))
    for url in ("/slides", "/cases", "/cases/new", f"/cases/{own.id}", "/api/v1/slides", "/api/v1/cases"):
        assert case.name[-4:] + "-" not in other.get(url).text
        assert case.name not in other.get(url).text
    for request in [
        ("POST", "/api/v1/cases", {"name": "Mine", "he_slide_id": case.he_slide_id}),
        ("PUT", f"/api/v1/cases/{own.id}/phh3", {"phh3_slide_id": case.phh3_slide_id}),
        ("POST", "/api/v1/cases/batch", {"attachments": [{"case_id": case.id}]}),
        ("POST", "/api/v1/slides/resolution", {"ids": [case.he_slide_id], "mpp": 1}),
        ("POST", "/api/v1/slides/delete", {"ids": [case.he_slide_id]}),
        ("POST", "/api/v1/cases/delete", {"ids": [case.id]}),
    ]:
        assert other.refused(*request)["status"] == 404
