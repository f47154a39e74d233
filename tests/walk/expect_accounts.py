from sqlalchemy import func, select

from mitostudy.accounts import credentials
from mitostudy.accounts.tables import Credential, CredentialKind
from mitostudy.core.database import transaction
from walk.expectations import ADMINISTRATORS, HIDDEN, PUBLIC, SIGNED_IN, Expect, sends


def expected(world):
    with transaction() as db:
        credentials.issue(db, world.study.organiser.person, CredentialKind.API_TOKEN)
        world.parameters["token_id"] = db.scalar(select(func.max(Credential.id)))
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
        "GET /api/v1/me": Expect(SIGNED_IN),
        "PUT /api/v1/me": sends(SIGNED_IN, {"name": "Name", "time_zone": "UTC"}),
        "GET /people": Expect(ADMINISTRATORS, "admin"),
        "GET /api/v1/people": Expect(ADMINISTRATORS, "admin"),
        "POST /api/v1/people": sends(ADMINISTRATORS, {"email": "added@example.org"}, "admin"),
        "PUT /api/v1/people/{person_id}/rights": sends(ADMINISTRATORS, {}, "admin"),
        "POST /api/v1/people/{person_id}/password-link": Expect(ADMINISTRATORS, "admin"),
    }
