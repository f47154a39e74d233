import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import func, select

from accounts.helpers import browser_at, on_both_databases, ready_to_change, who
from mitostudy import worker
from mitostudy.accounts import people, throttle
from mitostudy.accounts.tables import Attempts
from mitostudy.core.database import transaction
from support.clients import PASSWORD, Client, make_person

ANN = "ann@example.org"


def attempt(client, email=ANN, password="a wrong guess"):
    return client.submit("/sign-in", email=email, password=password)


def use_up(limits, times):
    with transaction() as db:
        for _ in range(times):
            throttle.spend(db, limits)


@on_both_databases
def test_a_burst_of_guesses_gets_ten_answers_whether_or_not_there_is_an_account(site, time):
    make_person(ANN, password=True)
    refusals = []
    for email in (ANN, "nobody@example.org"):
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(attempt, [browser_at("192.0.2.1") for _ in range(13)], [email, email.upper()] * 7)
            assert Counter(answer.status_code for answer in answers) == {422: 10, 429: 3}
        refused = attempt(browser_at("192.0.2.1"), email, PASSWORD)
        refusals.append((refused.status_code, re.search(r'role="alert">([^<]+)', refused.text)[1]))
    assert refusals == [(429, "There have been too many attempts. Try again in 15 minutes.")] * 2
    assert attempt(browser_at("192.0.2.2"), password=PASSWORD).status_code == 303
    time.advance(minutes=15)
    assert attempt(browser_at("192.0.2.1"), password=PASSWORD).status_code == 303
    with transaction() as db:
        assert db.execute(select(func.count(), func.sum(Attempts.number))).one() == (3, 0)


def test_strangers_cannot_lock_a_rater_out(site):
    person = make_person(ANN, password=True)
    make_person("stranger@example.org", password=True)
    own, strangers = Client(), Client()
    attempt(own, password=PASSWORD)
    attempt(strangers, "stranger@example.org", PASSWORD)
    for number in range(3):
        use_up(throttle.for_stranger(ANN, f"192.0.2.{number}"), 10)
    assert attempt(browser_at("198.51.100.1"), password=PASSWORD).status_code == 429
    assert attempt(strangers, password=PASSWORD).status_code == 429
    assert attempt(own, password=PASSWORD).status_code == 303
    with transaction() as db:
        link = people.password_link(db, None, person)
    new_laptop = Client()
    new_laptop.submit(link, name="Ann", password=PASSWORD)
    assert who(new_laptop) == ANN
    assert attempt(new_laptop, password=PASSWORD).status_code == 303


def test_one_network_cannot_try_a_password_on_everyone(site):
    for number in range(100):
        use_up(throttle.for_stranger(f"rater{number}@example.org", f"2001:db8::{number}"), 1)
    assert attempt(browser_at("2001:db8::ffff")).status_code == 429
    assert attempt(browser_at("2001:db8:0:1::1")).status_code == 422


def test_the_current_password_cannot_be_guessed_from_an_unattended_browser(site):
    make_person(ANN, password=True)
    client = Client()
    attempt(client, password=PASSWORD)
    ready_to_change(client)
    change = {"current": "a wrong guess", "password": PASSWORD}
    assert [client.put("/account/password", json=change).status_code for _ in range(11)] == [422] * 10 + [429]


def test_the_forgotten_password_form_floods_no_mailbox_and_names_no_account(mailbox, time):
    make_person(ANN)

    def ask(email, address="192.0.2.1"):
        answer = browser_at(address).submit("/forgotten", email=email)
        return answer.status_code, "is on its way" in answer.text

    for _ in range(7):
        assert ask(ANN) == ask("nobody@example.org") == (200, True)
        worker.send_mail()
        time.advance(hours=1)
    assert len(mailbox.messages) == len(mailbox.to(ANN)) == 5
    use_up(throttle.for_mail_requests("192.0.2.1"), 20)
    assert [ask(ANN), ask(ANN, "192.0.2.2")] == [(429, False), (200, True)]
