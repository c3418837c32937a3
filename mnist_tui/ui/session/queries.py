"""The questions that the widgets on screen have for the model in view, and its answers."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count

from mnist_tui.inference.questions import Question
from mnist_tui.runs.history import History
from mnist_tui.ui.session.consent import Consent
from mnist_tui.worker.client import Worker
from mnist_tui.worker.protocol import Answer, Ask, Died

NO_MODEL = "There is no model yet: space starts training."
NO_CONSENT = "You have not agreed to run this model's code."


@dataclass(frozen=True)
class Query:
    topic: str
    key: Hashable  # the question is put again when this changes, or the weights do
    question: Callable[[], Question]
    is_live: bool = False  # for the newest weights, and not those of the evaluation in view


class ModelQueries:
    def __init__(self, worker: Worker, consent: Consent) -> None:
        self._worker, self._consent = worker, consent
        self._requests = count(1)
        self._asked: dict[str, tuple[Hashable, int]] = {}  # by topic
        self._first: dict[str, int] = {}  # earlier answers are to a topic that was forgotten
        self._answers: dict[str, Answer] = {}

    def want(self, queries: Iterable[Query], run: History | None, step: int | None) -> None:
        """Put those of `queries` that are new, and forget every other topic."""
        weights = run and (run.folder, step, step is None and run.state)
        asked, self._asked = self._asked, {}
        for query in queries:
            key, request = asked.get(query.topic, (None, 0))
            if key != (weights, query.key):
                self._put(
                    query, request := next(self._requests), run, None if query.is_live else step
                )
            if query.topic not in asked:
                self._first[query.topic] = request
            self._asked[query.topic] = (weights, query.key), request
        self._answers = {k: answer for k, answer in self._answers.items() if k in self._asked}

    def _put(self, query: Query, request: int, run: History | None, step: int | None) -> None:
        if run and (model := self._consent.given_for(run.settings)):
            self._worker.send(
                (request, Ask(query.topic, run.folder.path, model, query.question(), step))
            )
        else:
            self._answers[query.topic] = Answer(
                request, query.topic, problem=NO_CONSENT if run else NO_MODEL
            )

    def receive(self, reply: Answer | Died) -> None:
        for topic, (_, request) in self._asked.items():
            if isinstance(reply, Died):
                self._answers[topic] = Answer(request, topic, problem=str(reply))
            elif reply.topic == topic and reply.request >= self._first[topic]:
                self._answers[topic] = reply

    def latest(self, topic: str) -> Answer | None:
        """The newest answer, though a newer question may be on its way."""
        return self._answers.get(topic)

    def current(self, topic: str) -> Answer | None:
        answer = self.latest(topic)
        return answer if answer and answer.request == self._asked[topic][1] else None
