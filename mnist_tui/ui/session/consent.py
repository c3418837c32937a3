"""Which models' code the user has named, or agreed to run."""

from mnist_tui.settings.definition import Settings


class ConsentNeededError(Exception):
    def __init__(self, model: str) -> None:
        self.model = model


class Consent:
    def __init__(self) -> None:
        self._agreed: dict[str, str] = {}  # a model as a run names it, and as the user did

    def give(self, model: str, found_at: str | None = None) -> None:
        """`found_at` is where the user says that the code is now, if it has moved."""
        agreed = found_at or model
        self._agreed[model] = agreed
        self._agreed[agreed] = agreed

    def given_for(self, settings: Settings) -> str | None:
        return self._agreed.get(settings.model) if settings.own_model else settings.model

    def model_of(self, settings: Settings) -> str:
        if (model := self.given_for(settings)) is None:
            raise ConsentNeededError(settings.model)
        return model
