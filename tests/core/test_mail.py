import pytest

from mitostudy.core import mail
from mitostudy.core.database import transaction
from mitostudy.operations import doctor


@pytest.fixture
def database_kind():
    return "sqlite"


def failures():
    with transaction() as db:
        return mail.failures(db, [1, 2], other_than="")


def test_a_letter_that_cannot_be_written_holds_up_no_other(mailbox, time):
    with transaction() as db:
        for number in (1, 2):
            mail.queue(db, "note", number, "once")
    letters = {2: mail.Letter("b@example.org", "Second", "Text")}
    mail.deliver({"note": lambda db, number: letters[number]})
    assert failures() == {1: "It could not be written. It will be tried again."}
    letters[1] = mail.Letter("a@example.org", "First", "Text")
    time.advance(minutes=2)
    mail.deliver({"note": lambda db, number: letters[number]})
    assert ([one["Subject"] for one in mailbox.messages], failures()) == (["Second", "First"], {})


def test_the_doctor_finds_a_mail_server_that_answers_but_would_take_no_mail(mailbox, set_setting):
    assert doctor._mail_server()[0] == "ok"
    set_setting("SMTP_URL", f"smtp://me:password@127.0.0.1:{mailbox.port}")
    verdict, message = doctor._mail_server()
    assert verdict == "failed" and "STARTTLS" in message
