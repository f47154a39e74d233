from support.faults.run import Plan, run

BRIEF = Plan(
    raters=4,
    kills=3,
    webs=1,
    workers=1,
    between_kills=0.3,
    between_clicks=0.2,
    clicks=3,
    analyses=False,
    silent_after=2,
    patience=120,
)


def test_killing_every_process_loses_no_acknowledged_change_and_no_job(database_kind, tmp_path):
    found = run(BRIEF, database_kind, tmp_path)
    assert found.problems == []
    assert set(found.kills) == {"web", "worker", database_kind} - {"sqlite"}
    assert found.changes > BRIEF.raters * BRIEF.clicks and found.exported_rows >= BRIEF.raters and found.jobs
