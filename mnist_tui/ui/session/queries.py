"""The questions that the widgets on screen have for the model in view, and its answers."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count

from mnist_tui.inference.questions import Question
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import Settings
from mnist_tui.text.figures import progress_line
from mnist_tui.ui.session.consent import Consent
from mnist_tui.worker.client import Worker
from mnist_tui.worker.protocol import Answer, Ask, Died, Forget, Working

NO_MODEL = "There is no model yet: space starts training."
NO_CONSENT = "You have not agreed to run this model's code."


@dataclass(frozen=True)
class Query:
    topic: str
    key: Hashable  # the question is put again when this changes, or the weights do
    question: Callable[[], Question]
    is_live: bool = False  # for the newest weights, and not those of the evaluation in view
    of: History | Settings | None = None  # another run's last epoch, or a run that is yet to be


@dataclass
class _Topic:
    run: object
    first: int  # earlier requests were about another run, or forgotten
    key: Hashable = None
    weights: Hashable = None
    request: int = 0
    answer: Answer | None = None
    progress: str = ""

    @property
    def is_waiting(self) -> bool:
        return self.answer is None or self.answer.request != self.request


class ModelQueries:
    def __init__(self, worker: Worker, consent: Consent) -> None:
        self._worker = worker
        self._consent = consent
        self._requests = count(1)
        self._topics: dict[str, _Topic] = {}

    def want(self, queries: Iterable[Query], viewed: History | None, step: int | None) -> None:
        """Put those of `queries` that are new, and forget every other topic."""
        earlier = self._topics
        self._topics = {}
        for query in queries:
            run = query.of or viewed
            at = None if query.is_live else step
            if query.of:
                at = run.evaluated_step if isinstance(run, History) else 0
            source = run.folder if isinstance(run, History) else run
            topic = earlier.pop(query.topic, None)
            if topic is None or topic.run != source:
                topic = _Topic(source, first=next(self._requests))
            self._topics[query.topic] = topic
            state = run.state if isinstance(run, History) else ""
            weights = at, at is None and state
            # Training may bring new weights faster than a long question can be answered.
            has_moved = weights != topic.weights and not (topic.is_waiting and state == "training")
            if not topic.request or topic.key != query.key or has_moved:
                topic.request = next(self._requests) if topic.request else topic.first
                topic.key = query.key
                topic.weights = weights
                topic.progress = ""
                self._put(query, topic, run, at)
        for name, topic in earlier.items():
            if topic.is_waiting:
                self._worker.send((topic.request, Forget(name)))

    def _put(
        self, query: Query, topic: _Topic, run: History | Settings | None, step: int | None
    ) -> None:
        folder, settings = (
            (run.folder.path, run.settings) if isinstance(run, History) else (None, run)
        )
        if settings and (model := self._consent.given_for(settings)):
            ask = Ask(query.topic, folder, model, query.question(), step)
            self._worker.send((topic.request, ask))
        else:
            problem = NO_CONSENT if run else NO_MODEL
            topic.answer = Answer(topic.request, query.topic, problem=problem)

    def receive(self, reply: Answer | Working | Died) -> None:
        for name, topic in self._topics.items():
            if isinstance(reply, Died):
                topic.answer = Answer(topic.request, name, problem=str(reply))
            elif reply.topic == name and reply.request >= topic.first:
                if isinstance(reply, Answer):
                    topic.answer = reply
                    topic.progress = ""
                else:
                    topic.progress = progress_line(reply.progress.task, reply.progress.done)

    def latest(self, topic: str) -> Answer | None:
        """The newest answer, though a newer question may be on its way."""
        return self._topics[topic].answer if topic in self._topics else None

    def current(self, topic: str) -> Answer | None:
        return (
            None if topic in self._topics and self._topics[topic].is_waiting else self.latest(topic)
        )

    def news(self, topic: str) -> str:
        """How far the answer has come, or why there is none."""
        if (answer := self.current(topic)) or topic not in self._topics:
            return answer.problem if answer else ""
        return self._topics[topic].progress
