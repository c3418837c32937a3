"""`mnist-tui evaluate`"""

from argparse import Namespace
from dataclasses import asdict, replace
from pathlib import Path

from mnist_tui.analysis.scorecard import Scorecard
from mnist_tui.cli.output import Output, say
from mnist_tui.cli.printer import printing
from mnist_tui.cli.run_arguments import named_run
from mnist_tui.export.files import check_csv, write_rows
from mnist_tui.text.figures import counted, percent


def run(arguments: Namespace, out: Output) -> int:
    with printing(out) as printer:
        stored = named_run(arguments.run, arguments, printer)
        read = map(Path, filter(None, (arguments.data, arguments.dataset)))
        check_csv(arguments.output, stored.history, *read, force=arguments.force)
        card = stored.evaluate(arguments.data, arguments.epoch, step=arguments.step)
    for note in card.notes:
        say(note)
    if arguments.output:
        rows = (
            (each.source or f"#{at}", each.truth, each.prediction, each.confidence)
            for at, each in enumerate(card.samples)
        )
        write_rows(arguments.output, ("source", "truth", "prediction", "confidence"), rows)
        say(f"Wrote {counted(card.images, 'row')} to {arguments.output}.")
    if arguments.json:
        record = asdict(replace(card, samples=[]))
        record["confusions"] = [
            {"truth": truth, "prediction": prediction, "count": count}
            for truth, prediction, count in card.confusions
        ]
        del record["samples"]
        out.json({"event": "evaluated"} | record)
    else:
        _print(card, out)
    return 0


def _print(card: Scorecard, out: Output) -> None:
    low, high = map(percent, card.interval)
    count = counted(card.images, "image")
    out.line(f"accuracy  {percent(card.accuracy)} of {count} (95% interval {low} to {high})")
    out.line(f"balanced  {percent(card.balanced_accuracy)}\n")
    rows = [
        [name, f"{each.count:,}", percent(each.precision), percent(each.recall)]
        for name, each in card.classes.items()
    ]
    out.table([["class", "images", "precision", "recall"], *rows], right=(1, 2, 3))
    if card.confusions:
        out.line()
        worst = [[truth, prediction, f"{count:,}"] for truth, prediction, count in card.confusions]
        out.table([["true", "taken for", "times"], *worst], right=(2,))
