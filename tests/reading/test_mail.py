from datetime import timedelta

from icalendar import Calendar

from mitostudy.core.mail import MOST_ATTEMPTS
from mitostudy.worker import send_mail
from support.clients import PASSWORD, Client, make_person
from support.smtp import link_in, text_of
from support.studies import REASON, make_study


def subjects(mailbox, rater):
    """All that the rater has been sent, after the worker has looked twice."""
    send_mail()
    send_mail()
    return [message["Subject"].split(":")[0] for message in mailbox.to(rater.person.email)]


def test_an_invitation_is_mailed_once_and_not_shown(organiser, mailbox):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    organiser.ok("PATCH", study.api, {"title": "Café\r\nBcc: other@example.org"})
    for _ in range(2):
        assert organiser.ok("POST", f"{study.api}/members", {"emails": "new@example.org"})["items"][0]["link"] is None
        send_mail()
    [message] = mailbox.messages
    assert (message["Subject"], message["Bcc"]) == ("Invitation: Café Bcc: other@example.org", None)
    assert Client().submit(link_in(message), name="New", password=PASSWORD).status_code == 303


def test_each_phases_opening_is_mailed_once_with_a_calendar_file(organiser, time, mailbox):
    study = make_study(organiser, cases=1, launch=False)
    [rater] = study.raters
    assert subjects(mailbox, rater) == []
    study.launch()
    assert subjects(mailbox, rater) == ["Your next phase is open"]
    rater.read_all()
    study.wait(time, days=27)
    assert len(subjects(mailbox, rater)) == 1
    study.wait(time, days=1)
    assert subjects(mailbox, rater) == ["Your next phase is open"] * 2
    message = mailbox.messages[-1]
    assert link_in(message).endswith(rater.list_url)
    [event] = Calendar.from_ical(next(message.iter_attachments()).get_content()).walk("VEVENT")
    assert abs(event.decoded("dtstart") - time.now()) < timedelta(minutes=5)
    assert "Secretcase" not in message.as_string()


def test_reminders_go_once_when_idle_when_nearly_due_and_when_overdue(organiser, time, mailbox):
    due = {"due_at": (time.now() + timedelta(days=20)).isoformat()}
    study = make_study(organiser, cases=1, raters=2, template="single_expert", each_phase=due)
    idle, done = study.raters
    done.read_all()
    reminders = []
    for days in (6, 2, 7, 3, 3, 30):
        time.advance(days=days)
        reminders.append(subjects(mailbox, idle).count("Reminder"))
    assert reminders == [0, 1, 1, 2, 3, 3]
    assert "It was due on" in text_of(mailbox.messages[-1])
    assert subjects(mailbox, done) == []


def test_an_organiser_can_remind_once_a_day(organiser, mailbox):
    [rater] = make_study(organiser, cases=1).raters
    for _ in range(2):
        organiser.ok("POST", f"{rater.api}/remind")
    assert subjects(mailbox, rater).count("Reminder") == 1


def test_mail_waits_for_a_server_that_is_down_unless_it_is_out_of_date(organiser, time, mailbox):
    staying, leaving = make_study(organiser, cases=1, raters=2).raters
    mailbox.stop()
    send_mail()
    mailbox.start()
    organiser.ok("POST", f"{leaving.api}/withdraw", REASON)
    assert subjects(mailbox, staying) == []
    time.advance(minutes=2)
    assert (subjects(mailbox, staying), subjects(mailbox, leaving)) == (["Your next phase is open"], [])


def test_an_invitation_that_failed_is_shown_and_can_be_sent_again(organiser, time, mailbox):
    study = make_study(organiser, cases=0, raters=0, launch=False)
    [member] = organiser.ok("POST", f"{study.api}/members", {"emails": "new@example.org"})["items"]
    mailbox.stop()
    for _ in range(MOST_ATTEMPTS):
        send_mail()
        time.advance(hours=10)
    mailbox.start()
    assert "It was given up" in organiser.html(f"{study.url}/members")
    organiser.ok("POST", f"{study.api}/members/{member['id']}/invitation", {"by_mail": True})
    send_mail()
    assert len(mailbox.messages) == 1
    assert "Mail not sent" not in organiser.html(f"{study.url}/members")


def test_a_forgotten_password_is_reset_by_mail(mailbox):
    make_person("a@example.org", password=True)
    client = Client()
    answers = [client.submit("/forgotten", email=f"{name}@example.org").text for name in "ab"]
    assert answers[0].replace("a@", "b@") == answers[1]
    send_mail()
    [message] = mailbox.messages
    assert client.submit(link_in(message), name="A", password="a new long password").status_code == 303
    assert Client().submit("/sign-in", email="a@example.org", password="a new long password").status_code == 303
    assert Client().get(link_in(message)).status_code == 404


def test_without_mail_only_an_administrator_issues_a_reset(site):
    assert "Ask its administrator" in Client().html("/forgotten")


def test_a_server_without_tls_is_given_nothing_by_default(mailbox, set_setting):
    set_setting("SMTP_URL", f"smtp://127.0.0.1:{mailbox.port}")
    make_person("a@example.org")
    Client().submit("/forgotten", email="a@example.org")
    send_mail()
    assert mailbox.messages == []
