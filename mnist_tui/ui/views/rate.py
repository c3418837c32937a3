"""The range test, on the settings in the form."""

from textual.binding import Binding

from mnist_tui.analysis.rates import RateTest
from mnist_tui.drawing.lines import Lines, centred, wrapped
from mnist_tui.drawing.palette import BOLD
from mnist_tui.drawing.rates import rate_chart
from mnist_tui.inference.questions import FindRate
from mnist_tui.text.figures import as_text
from mnist_tui.ui.session.form import SettingsForm
from mnist_tui.ui.session.queries import ModelQueries, Query, Topic
from mnist_tui.ui.widgets.canvas import Canvas
from mnist_tui.ui.widgets.messages import GoTo, send

RANGE_TEST: Topic[RateTest] = Topic("rate")


class RateView(Canvas):
    BINDINGS = [Binding("enter", "take", "Take this rate", tooltip="Put the rate in the form")]

    def __init__(self, form: SettingsForm, queries: ModelQueries) -> None:
        super().__init__()
        self._form = form
        self._queries = queries
        form.read_data()

    @property
    def _test(self) -> RateTest | None:
        answer = self._queries.current(RANGE_TEST)
        return answer.value if answer else None

    @property
    def _obstacle(self) -> str:
        loader = self._form.loader
        errors = [problem for name, problem in self._form.errors().items() if name != "lr"]
        if errors:
            return f"The form has an error: {errors[0]}"
        if loader and loader.data:
            return ""
        if loader and loader.progress:
            return loader.progress
        return "Reading the images."

    def queries_for_model(self) -> list[Query]:
        if self._obstacle:
            return []
        # The test doesn't depend on the rate, so editing that must not start it again.
        settings = self._form.settings.changed({"lr": 1})
        return [RANGE_TEST.query(lambda: FindRate(settings), of=settings)]

    def state(self) -> object:
        return self._obstacle, self._test, self._queries.news(RANGE_TEST), self._form.settings.lr

    def titles(self) -> tuple[str, str]:
        return "Rate", "a throwaway model from the form, with a higher rate at each batch"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._test and self._test.suggested)

    def action_take(self) -> None:
        assert self._test
        self._form.put("lr", as_text(self._test.suggested))
        send(self, GoTo("main"))

    def draw(self, width: int, height: int) -> Lines:
        if (test := self._test) is None:
            return self.say(
                self._obstacle or self._queries.news(RANGE_TEST) or "Building the model."
            )
        verdict = wrapped(test.verdict(), width, self.palette.good + BOLD)
        size = width, height - len(verdict)
        chart = rate_chart(test, self._form.settings.lr, size, self.palette)
        return chart + centred(verdict, width)
