"""Which models' code the user has named, or agreed to run."""

from mnist_tui.settings.definition import Settings


class ConsentNeededError(Exception):
    def __init__(self, model: str) -> None:
        self.model = model


class Consent:
    def __init__(self) -> None:
        self._agreed: dict[str, str] = {}  # a model as a run names it, and as the user did

    def give(self, model: str, found_at: str | None = None) -> None:
        self._agreed |= dict.fromkeys((model, found_at or model), found_at or model)

    def given_for(self, settings: Settings) -> str | None:
        return self._agreed.get(settings.model) if settings.own_model else settings.model

    def model_of(self, settings: Settings) -> str:
        if (model := self.given_for(settings)) is None:
            raise ConsentNeededError(settings.model)
        return model
