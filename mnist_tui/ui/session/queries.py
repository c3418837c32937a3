"""The questions that the widgets on screen have for the model in view, and its answers."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import cast

from mnist_tui.inference.questions import Question
from mnist_tui.runs.history import History
from mnist_tui.settings.definition import Settings
from mnist_tui.text.figures import progress_line
from mnist_tui.ui.session.consent import Consent
from mnist_tui.worker.client import Worker
from mnist_tui.worker.protocol import Answer, Ask, Died, Forget, Working

NO_MODEL = "There is no model yet: space starts training."
NO_CONSENT = "This model is Python code. Press a to allow it to run."


@dataclass(frozen=True)
class Query:
    """A question that a widget wants answered. `Topic.query` makes one."""

    topic: str
    question: Callable[[], Question[object]]
    key: Hashable
    is_live: bool
    of: History | Settings | None


@dataclass(frozen=True)
class Topic[T]:
    """Something that a widget keeps asking about. Its questions are all answered with a T."""

    name: str

    def query(
        self,
        question: Callable[[], Question[T]],
        *,
        key: Hashable = (),
        is_live: bool = False,
        of: History | Settings | None = None,
    ) -> Query:
        """The question is made and put again whenever `key` changes, or the weights do.

        It goes to the weights of the evaluation in view, or with `is_live` to the newest. `of`
        sends it to another run's last epoch, or to the settings of a run that is yet to be.
        """
        return Query(self.name, question, key, is_live, of)


@dataclass
class _Exchange:
    """The last question that was put on a topic, and the newest answer that has come."""

    run: object
    first: int  # earlier requests were about another run, or forgotten
    key: Hashable = None
    weights: Hashable = None
    request: int = 0
    answer: Answer[object] | None = None
    progress: str = ""

    @property
    def is_waiting(self) -> bool:
        return self.answer is None or self.answer.request != self.request


def _step_to_ask(query: Query, step_in_view: int | None) -> int | None:
    """None stands for the newest weights."""
    if isinstance(query.of, History):
        return query.of.evaluated_step
    if isinstance(query.of, Settings):
        return 0
    return None if query.is_live else step_in_view


class ModelQueries:
    def __init__(self, worker: Worker, consent: Consent) -> None:
        self._worker = worker
        self._consent = consent
        self._requests = count(1)
        self._exchanges: dict[str, _Exchange] = {}  # by topic

    def want(self, queries: Iterable[Query], viewed: History | None, step: int | None) -> None:
        """Put those of `queries` that are new, and forget every other topic."""
        earlier = self._exchanges
        self._exchanges = {}
        for query in queries:
            run = query.of or viewed
            source = run.folder if isinstance(run, History) else run
            exchange = earlier.pop(query.topic, None)
            if exchange is None or exchange.run != source:
                exchange = _Exchange(source, first=next(self._requests))
            self._exchanges[query.topic] = exchange
            self._put_if_new(query, exchange, run, _step_to_ask(query, step))
        for topic, exchange in earlier.items():
            if exchange.is_waiting:
                self._worker.send((exchange.request, Forget(topic)))

    def _put_if_new(
        self, query: Query, exchange: _Exchange, run: History | Settings | None, step: int | None
    ) -> None:
        state = run.state if isinstance(run, History) else ""
        # The newest weights have no step to tell them by. They are asked again as a run pauses
        # or ends.
        settings = run.settings if isinstance(run, History) else run
        model = self._consent.given_for(settings) if settings else None
        weights = state if step is None else step, model
        # Training may bring new weights faster than a long question can be answered.
        is_behind = exchange.is_waiting and state == "training"
        has_moved = weights != exchange.weights and not is_behind
        if exchange.request and exchange.key == query.key and not has_moved:
            return
        exchange.request = next(self._requests) if exchange.request else exchange.first
        exchange.key = query.key
        exchange.weights = weights
        exchange.progress = ""

        folder = run.folder.path if isinstance(run, History) else None
        if model:
            ask = Ask(query.topic, folder, model, query.question(), step)
            self._worker.send((exchange.request, ask))
        else:
            problem = NO_CONSENT if run else NO_MODEL
            exchange.answer = Answer(exchange.request, query.topic, problem=problem)

    def receive(self, reply: Answer[object] | Working | Died) -> None:
        for topic, exchange in self._exchanges.items():
            if isinstance(reply, Died):
                exchange.answer = Answer(exchange.request, topic, problem=str(reply))
            elif reply.topic == topic and reply.request >= exchange.first:
                if isinstance(reply, Answer):
                    exchange.answer = reply
                    exchange.progress = ""
                else:
                    exchange.progress = progress_line(reply.progress.task, reply.progress.done)

    def latest[T](self, topic: Topic[T]) -> Answer[T] | None:
        """The newest answer, though a newer question may be on its way."""
        exchange = self._exchanges.get(topic.name)
        if exchange is None:
            return None
        # The pipe carries no types, but `Topic.query` takes only questions that a T answers.
        return cast(Answer[T] | None, exchange.answer)

    def current[T](self, topic: Topic[T]) -> Answer[T] | None:
        """The answer to the last question, once it has come."""
        exchange = self._exchanges.get(topic.name)
        if exchange is None or exchange.is_waiting:
            return None
        return self.latest(topic)

    def value[T](self, topic: Topic[T]) -> T | None:
        """What the newest answer holds, if there is one and it is no refusal."""
        answer = self.latest(topic)
        return answer.value if answer else None

    def news[T](self, topic: Topic[T]) -> str:
        """How far the answer has come, or why there is none."""
        if answer := self.current(topic):
            return answer.problem
        exchange = self._exchanges.get(topic.name)
        return exchange.progress if exchange else ""
