from dataclasses import replace

from sqlalchemy import func, select

from mitostudy.accounts import credentials, people
from mitostudy.accounts.tables import Credential, CredentialKind
from mitostudy.core.database import transaction
from walk.expectations import ADMINISTRATORS, HIDDEN, PUBLIC, SIGNED_IN, Expect, sends


def expected(world):
    with transaction() as db:
        credentials.issue(db, world.study.organiser.person, CredentialKind.API_TOKEN)
        world.parameters["token_id"] = db.scalar(select(func.max(Credential.id)))
        credentials.issue(db, world.study.organiser.person, CredentialKind.SESSION)
        world.parameters["sign_in_id"] = db.scalar(select(func.max(Credential.id)))
        # Someone to disable and erase, whom no other request needs.
        leaver = people.find_or_create(db, "leaver@example.org")
        bystander = people.find_or_create(db, "bystander@example.org")
        credentials.issue(db, bystander, CredentialKind.API_TOKEN)
        held = {"person_id": bystander.id, "credential_id": db.scalar(select(func.max(Credential.id)))}
    of_leaver = Expect(ADMINISTRATORS, "admin", parameters={"person_id": leaver.id})
    world.parameters |= {"person_id": world.reader.person.id, "secret": "guessed"}
    wrong = {"data": {"email": world.reader.person.email, "password": "guessed"}}
    return {
        "GET /healthz": Expect(PUBLIC),
        "GET /openapi.json": Expect(PUBLIC),
        "GET /static": Expect((307,) * 4),
        "GET /api/docs": Expect(SIGNED_IN),
        "GET /sign-in": Expect(PUBLIC),
        "POST /sign-in": Expect((403, 422, 422, 422), None, wrong),
        "POST /sign-out": Expect((401, 303, 303, 303)),
        "GET /session": Expect(SIGNED_IN),
        "GET /enter/{secret}": Expect((404,) * 4, None),
        "POST /enter/{secret}": Expect((403, 404, 404, 404), None, wrong),
        "GET /forgotten": Expect(PUBLIC),
        "POST /forgotten": Expect((403, 200, 200, 200), request=wrong),
        "GET /account": Expect(SIGNED_IN),
        "PUT /account/password": sends((401, 422, 422, 422), {"password": "short"}, None),
        "POST /account/tokens": Expect((401, 201, 201, 201)),
        "DELETE /account/tokens/{token_id}": Expect(HIDDEN),
        "DELETE /account/sign-ins/{sign_in_id}": Expect(HIDDEN),
        "DELETE /account/sign-ins": Expect((401, 204, 204, 204)),
        "DELETE /account/single-sign-on": Expect((401, 409, 409, 409)),
        # This server has no provider; tests/accounts has one.
        "GET /sso/start": Expect((404,) * 4, None),
        "GET /sso/return": Expect((404,) * 4, None),
        "GET /api/v1/me": Expect(SIGNED_IN),
        "PUT /api/v1/me": sends(SIGNED_IN, {"name": "Name", "time_zone": "UTC"}),
        "GET /people": Expect(ADMINISTRATORS, "admin"),
        "GET /api/v1/people": Expect(ADMINISTRATORS, "admin"),
        "POST /api/v1/people": sends(ADMINISTRATORS, {"email": "added@example.org"}, "admin"),
        "PUT /api/v1/people/{person_id}/rights": sends(ADMINISTRATORS, {}, "admin"),
        "POST /api/v1/people/{person_id}/password-link": Expect(ADMINISTRATORS, "admin"),
        "GET /people/{person_id}": Expect(ADMINISTRATORS, "admin"),
        "GET /account-log": Expect(ADMINISTRATORS, "admin"),
        "GET /api/v1/account-log": Expect(ADMINISTRATORS, "admin"),
        "GET /api/v1/people/{person_id}/credentials": Expect(ADMINISTRATORS, "admin"),
        "DELETE /api/v1/people/{person_id}/credentials/{credential_id}": replace(of_leaver, parameters=held),
        "DELETE /api/v1/people/{person_id}/sign-ins": of_leaver,
        "POST /api/v1/people/{person_id}/disable": of_leaver,
        "POST /api/v1/people/{person_id}/enable": of_leaver,
        "POST /api/v1/people/{person_id}/erase": replace(of_leaver, request={"json": {"email": leaver.email}}),
        "POST /api/v1/invitees/erase": sends(ADMINISTRATORS, {"email": "invitee@example.org"}, "admin"),
    }
