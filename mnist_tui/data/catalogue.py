"""From a dataset's name or path to its arrays."""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from mnist_tui.data import cache
from mnist_tui.data.account import Account
from mnist_tui.data.built_in import fashion
from mnist_tui.data.built_in.recognition import FASHION, MNIST, Known
from mnist_tui.data.dataset import Dataset, DatasetInfo, Report, Sizing, Tell, quietly, untold
from mnist_tui.data.features import hub
from mnist_tui.data.formats.contents import Context, files_under
from mnist_tui.data.recipe import leaves_model_open
from mnist_tui.errors import InputError, cause
from mnist_tui.settings.architectures import FOR_PHOTOS, network_of
from mnist_tui.settings.definition import Settings
from mnist_tui.system.storage import clear_scratch

BUNDLED_MNIST = Path(__file__).parent / "mnist"


def locate(source: str, report: Report) -> tuple[Path, Known | None]:
    if source == "fashion-mnist":
        return fashion.locate(report), FASHION
    if source == "mnist":
        return BUNDLED_MNIST, MNIST
    return Path(source), None


def files_of(path: Path) -> list[str]:
    """A dataset's files. One file may stand for its neighbours too."""
    if not path.is_file():
        return files_under(path)
    from mnist_tui.data.formats.readers import with_neighbours  # late, for the first frame's sake

    return with_neighbours(path)


def _listed(path: Path, report: Report, files: list[str] | None) -> tuple[list[str], str]:
    """The files, and a stamp that differs after any change to them."""
    report(f"Looking in {path.name}", 0.0)
    try:
        files = files_of(path) if files is None else files
        return files, cache.stamp(files)
    except OSError as error:
        raise InputError(f"{error.filename}: {cause(error)}") from None


def _cached(path: Path, stamp: str, context: Context) -> Dataset | None:
    sizing = context.sizing
    if context.may_choose:
        photos = cache.load(cache.entry(path, stamp, sizing.for_photos()))
        if photos and photos.about.has_network:
            return photos
    if dataset := cache.load(cache.entry(path, stamp, sizing)):
        return dataset
    # Photos that were read without the network are read again once it can be had.
    without = cache.load(cache.entry(path, stamp, replace(sizing, may_use_network=False)))
    return None if without is None or context.has_network() else without


def _cached_or_read(
    path: Path,
    known: Known | None,
    listing: tuple[list[str], str],
    context: Context,
    *,
    is_to_train_on: bool = True,
) -> Dataset:
    files, stamp = listing
    clear_scratch()
    if dataset := _cached(path, stamp, context):
        return dataset

    from mnist_tui.data.formats.readers import read_dataset

    dataset, sizing, account = read_dataset(path, files, stamp, known, context)
    if known is FASHION:
        fashion.check(dataset, path)
    lacks_network = dataset.about.suits_pretrained and not dataset.about.has_network
    entry = cache.entry(path, stamp, replace(sizing, may_use_network=not lacks_network))
    cache.save(entry, dataset, account.as_csv(), is_to_train_on=is_to_train_on)
    return cache.load(entry) or dataset


def load_dataset(
    source: str,
    report: Report = quietly,
    sizing: Sizing | None = None,
    tell: Tell = untold,
    *,
    may_choose: bool = False,
) -> Dataset:
    path, known = locate(source, report)
    context = Context(Account(path), sizing or Sizing(), report, tell, may_choose)
    return _cached_or_read(path, known, _listed(path, report, None), context)


def dataset_for(settings: Settings, report: Report = quietly, tell: Tell = untold) -> Dataset:
    if network_of(settings.model) == FOR_PHOTOS and settings.weights == "hub":
        hub.download(FOR_PHOTOS, "", report)  # first, and with patience, since it must be had
    if settings.weights != "hub":
        hub.adopt(Path(settings.weights))
    data = load_dataset(settings.dataset, report, Sizing.of(settings), tell)
    return with_corrections(data, settings.corrections)


def with_corrections(data: Dataset, table: str | Path, *, is_stored: bool = False) -> Dataset:
    if not table:
        return data
    from mnist_tui.data.corrections import corrected  # late, for the first frame's sake

    return corrected(data, Path(table), is_stored=is_stored)


def dataset_and_preset(
    settings: Settings, chosen: Collection[str], report: Report = quietly, tell: Tell = untold
) -> tuple[Dataset, dict[str, str]]:
    """A new run's data; and the preset for it, if the settings that were `chosen` leave that open.

    Large photos are read only once, in the size that the preset then asks for.
    """
    if not leaves_model_open(settings, chosen):
        return dataset_for(settings, report, tell), {}
    if settings.weights != "hub":
        hub.adopt(Path(settings.weights))
    sizing = Sizing.of(settings)
    data = load_dataset(settings.dataset, report, sizing, tell, may_choose=True)
    if data.about.has_network and hub.obtain_for_photos(report, tell):
        data = load_dataset(settings.dataset, report, sizing.for_photos())
        return with_corrections(data, settings.corrections), {"preset": "photos"}
    if data.about.has_network:  # whose weights have since been deleted
        data = load_dataset(settings.dataset, report, sizing)
    return with_corrections(data, settings.corrections), {"preset": "auto"}


def load_like(
    about: DatasetInfo, source: str, report: Report, files: list[str] | None = None
) -> Dataset:
    """What `source` holds today, or only these `files` of it, read in the way that `about` was."""
    path, known = locate(source, report)
    files, stamp = _listed(path, report, files)

    def way(each: DatasetInfo) -> tuple[object, ...]:
        return each.input.sizing, each.input.levels, each.reading, each.group, each.has_network

    # The same shape may have been cached without being asked for by its size.
    for entry, cached in cache.entries(path):
        is_alike = entry.name.startswith(f"{stamp}-") and way(cached) == way(about)
        if is_alike and (dataset := cache.load(entry)):
            return dataset
    sizing = replace(
        about.input.sizing,
        reading=about.reading,
        levels=about.input.levels,
        group=about.group,
        may_use_network=about.has_network,
    )
    context = Context(Account(path), sizing, report)
    return _cached_or_read(path, known, (files, stamp), context, is_to_train_on=False)
