import pytest

from mitostudy.agreement.report import drawing
from support import full_site
from support.clients import run_jobs


def queries_by_route(raters, cases):
    site = full_site.fill(raters, cases, marks_a_read=2)
    full_site.ask_for_analysis(site)
    full_site.send_import(site, site.study.organiser.get(f"{site.study.api}/annotations?format=csv").content)
    run_jobs()
    counts = {}
    # The check of a rater's tile is kept for a while, so its queries depend on the moment.
    for route in (one for one in full_site.routes(closed=False) if not one.startswith("/read/{token}/tiles")):
        with full_site.counted_queries() as queries:
            full_site.get(*full_site.request_for(site, route))
        counts[route] = len(queries)
    return counts


@pytest.mark.parametrize("database_kind", ["sqlite"])
def test_no_get_route_takes_more_queries_for_a_larger_study(site, set_setting, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(drawing, "draw", lambda figure, analysis: (b"<svg/>", b"PNG"))
    set_setting("IMPORT_FOLDER", tmp_path_factory.mktemp("import"))
    set_setting("METRICS_TOKEN", full_site.METRICS_TOKEN)
    small, large = queries_by_route(4, 4), queries_by_route(6, 7)
    assert {route: (small[route], count) for route, count in large.items() if count > small[route]} == {}
