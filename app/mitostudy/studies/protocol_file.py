"""A protocol as a file that carries its pictures."""

import base64
from typing import Literal

from pydantic import Base64Bytes, Field, ValidationError
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.inputs import Input
from mitostudy.errors import InputError
from mitostudy.studies import pictures, protocol_store, studies
from mitostudy.studies.protocol import Protocol
from mitostudy.studies.tables import Study

LARGEST_FILE = 32 * 2**20


class ProtocolFile(Input):
    mitostudy_protocol: Literal[1]
    protocol: Protocol
    pictures: dict[str, Base64Bytes] = Field({}, max_length=100)


def save(db: Session, study: Study) -> str:
    encoded = {address: base64.b64encode(webp) for address, webp in pictures.in_use(db, study).items()}
    file = ProtocolFile(mitostudy_protocol=1, protocol=protocol_store.protocol_of(study), pictures=encoded)
    return file.model_dump_json(indent=2)


def load(db: Session, organiser: Person, title: str, content: bytes) -> Study:
    """Make a study from a protocol file."""
    try:
        file = ProtocolFile.model_validate_json(content.decode("utf-8-sig", "replace"))
        study = studies.create(db, organiser, title, file.protocol)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"This is not a protocol file that can be used. {place} {first['msg']}.", "file") from None
    except InputError as error:
        raise InputError(error.message, "file") from None
    moved = {address: pictures.add(db, study, picture) for address, picture in file.pictures.items()}

    def readdressed(text: str) -> str:
        return pictures.ADDRESS.sub(lambda match: moved.get(match[0], match[0]), text)

    study.consent = readdressed(study.consent)
    for phase in (*study.phases, *study.practices):
        phase.instructions = readdressed(phase.instructions)
    return study
