"""What can be asked of an export. An unknown parameter is refused, lest a mistyped filter pass everything."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from mitostudy.core.inputs import Id, Input, Name
from mitostudy.errors import InputError
from mitostudy.results.options import Threshold


class Asked(Input):
    dry_run: bool = Field(False, description="Only check the request: 204, or its error. Nothing is audited.")


class OfCases(Asked):
    case: list[Name] = Field([], description="Only these cases, by their names in the export.")
    case_id: list[Id] = Field([], description="The same, by their ids.")

    def cases_among(self, names: Mapping[int, str]) -> set[int]:
        if unknown := set(self.case_id) - set(names):
            raise InputError(f"There is no case {min(unknown)} in this export.", "case_id")
        return {*self.case_id, *named(self.case, names, "case")} or set(names)


class OfReads(OfCases):
    phase: list[Name] = Field([], description="Only these phases, by name.")
    rater: list[Name] = Field([], description="Only these raters, by code.")


class OfNamedReads(OfReads):
    names: bool = Field(False, description="Give each rater as “Name (R01)”.")


class OfRaters(OfNamedReads):
    practice: bool = Field(False, description="The practice reads, in place of the study's own.")


class AsMarks(Input):
    format: Literal["csv", "xlsx", "json", "geojson", "coco", "midog", "asap", "imrmc"] = Field(
        "json", description="`geojson` (QuPath) and `asap` have a file for each case, and are zipped if several."
    )
    plane: Literal["case", "slide", "um"] | None = Field(
        None,
        description="Case pixels, slide pixels from the origin that the format's tool expects, or µm in the case. "
        "Default: `slide` for `geojson` and `asap`, else `case`.",
    )
    label: list[Name] = Field([], description="Only marks with these labels.")


class AsTable(Input):
    format: Literal["csv", "xlsx", "json"] = "json"


class MarksAsked(OfRaters, AsMarks):
    unfinished: bool = Field(False, description="Also the reads that were opened and not finished, flagged as such.")


class ConsensusAsked(OfReads, AsMarks):
    """The raters and labels are those whose marks vote. What is left out is as in the protocol."""

    radius_um: float | None = Field(None, ge=1, le=50, description="Marks this near each other mean the same cell.")
    min_raters: Threshold | None = Field(None, description="k, or `half` of the other raters of each case.")


class TableAsked(OfRaters, AsTable):
    pass


class VerdictsAsked(OfNamedReads, AsTable):
    pass


class PointsAsked(OfCases, AsMarks):
    min_score: float | None = Field(None, description="Of detections. Default: the model's threshold.")


class BundleAsked(OfCases):
    column: list[Name] = Field([], description="The cases' own columns to include, such as the tumour type.")


def named[Key](asked: Sequence[str], names: Mapping[Key, str], field: str) -> list[Key]:
    """The keys of the names asked for, in their own order. Letter case matters only where it tells two apart."""
    chosen: set[Key] = set()
    for name in asked:
        alike = [key for key, known in names.items() if known.casefold() == name.casefold()]
        if not alike:
            listed = ", ".join(list(dict.fromkeys(names.values()))[:20]) or "none"
            raise InputError(f"There is no {field} “{name}” in this export. There are: {listed}.", field)
        chosen.update([key for key in alike if names[key] == name] or alike)
    return [key for key in names if key in chosen]
