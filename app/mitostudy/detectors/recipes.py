"""How a request says what to train with: a recipe, and any of its settings changed."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import Field, create_model

from mitostudy.core.inputs import Input
from mitostudy.detection.settings import LIMITS, RECIPES, TrainingSettings
from mitostudy.errors import InputError

_settings: dict[str, Any] = {
    name: ((int if limit.step else float) | None, Field(None, title=limit.title, description=limit.help))
    for name, limit in LIMITS.items()
}
ChangedSettings = create_model("ChangedSettings", __base__=Input, **_settings)


class Recipe(Input):
    recipe: Literal["paper", "cpu", "trial"] = Field(
        "paper", description="`paper` needs a GPU. `cpu` is small, and `trial` only shows that all works."
    )
    settings: ChangedSettings | None = Field(None, description="What is left out is as in the recipe.")

    def training_settings(self) -> TrainingSettings:
        changed = self.model_dump(exclude_none=True).get("settings", {})
        try:
            return replace(RECIPES[self.recipe], **changed)
        except InputError as error:
            raise InputError(error.message, f"settings.{error.field}") from None
