"""Every setting of a run, defined once for the form, the flags, TOML files and stored runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from mnist_tui.errors import SettingError, did_you_mean
from mnist_tui.settings.architectures import (
    ACTIVATIONS,
    ARCHITECTURES,
    RESNET_FEATURES,
    TIMM,
    ModelFile,
    Plan,
    Shape,
    architecture_of,
    network_of,
)
from mnist_tui.settings.losses import LOSSES
from mnist_tui.settings.presets import PRESETS
from mnist_tui.settings.rules import (
    OWN,
    Choice,
    ChoiceOrPath,
    CountOrShare,
    ModelName,
    Name,
    Number,
    Rule,
    Size,
    Switch,
    Text,
    Widths,
)
from mnist_tui.settings.schedules import SCHEDULES
from mnist_tui.text.figures import as_text, dashed

MAX_PARAMETERS = 200_000_000
SEEDS = 3  # for each combination of a sweep, unless the user says otherwise

DATASETS = {
    "mnist": "70,000 handwritten digits.",
    "fashion-mnist": "70,000 pictures of clothes: the same size, and harder.",
}


@dataclass(frozen=True)
class Spec:
    label: str
    rule: Rule
    help: str
    applies: Callable[[Settings], bool] = lambda settings: True
    live: bool = False  # may change while a run is paused
    bare: str | None = None  # what the flag means when it is given no value


def setting(default: object, *spec: Any, **options: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(*spec, **options)})


def switch(label: str, help: str, **options: Any) -> Any:
    """A setting that is off, unless its flag is given."""
    spec = Spec(label, Switch(), help, bare="on", **options)
    return field(default=False, metadata={"spec": spec})


def _has_widths(settings: Settings) -> bool:
    architecture = architecture_of(settings.model)
    return architecture is None or bool(architecture.widths)


def _has_hidden_layers(settings: Settings) -> bool:
    return not (settings.own_model or settings.is_transfer or settings.model == "linear")


def _sees_pixels(settings: Settings) -> bool:
    return not settings.is_transfer  # a pretrained network's features are computed only once


def _uses_adam(settings: Settings) -> bool:
    return settings.optimizer != "sgd"


# fmt: off
@dataclass(frozen=True)
class Settings:
    """A valid recipe. The defaults are the `tutorial` preset."""

    preset: str = setting(
        "tutorial", "Preset", Choice(PRESETS),
        "A recipe to start from.")
    dataset: str = setting(
        "mnist", "Dataset", ChoiceOrPath(DATASETS, "a path"),
        "The images to learn from.")
    model: str = setting(
        "mlp", "Model", ModelName(ARCHITECTURES, "timm:NAME or file.py:Net", marker=".py:"),
        "The network to train.")
    hidden: tuple[int, ...] = setting(
        ARCHITECTURES["mlp"].widths, "Hidden", Widths(32, 65_536),
        "Units in each dense layer, or channels in each convolution.", _has_widths)
    activation: str = setting(
        "relu", "Activation", Choice(ACTIVATIONS),
        "The bend between layers.", _has_hidden_layers)
    optimizer: str = setting(
        "sgd", "Optimizer", Choice(("sgd", "adam", "adamw")),
        "How gradients become steps.")
    lr: float = setting(
        0.01, "Rate", Number(1e-12, 1_000_000),
        "The learning rate: the size of each step.", live=True)
    momentum: float = setting(
        0.5, "Momentum", Number(0, 0.9999),
        "The share of the last step that carries over.",
        lambda settings: not _uses_adam(settings), live=True)
    batch_size: int = setting(
        64, "Batch", Number(1, 10_000_000, int),
        "Images in each step.")
    epochs: int = setting(
        10, "Epochs", Number(1, 100_000, int),
        "Passes over the training images.", live=True)
    schedule: str = setting(
        "constant", "Schedule", Choice(SCHEDULES),
        "How the rate changes over the run.")
    weight_decay: float = setting(
        0.0, "Decay", Number(0, 100),
        "Weight decay: a pull of every weight toward zero.", live=True)
    beta1: float = setting(
        0.9, "Beta 1", Number(0, 0.9999),
        "Adam's momentum.", _uses_adam, live=True)
    beta2: float = setting(
        0.999, "Beta 2", Number(0, 0.999999),
        "Adam's memory of squared gradients.", _uses_adam)
    loss: str = setting(
        "cross-entropy", "Loss", Choice(LOSSES),
        "What training makes small.")
    label_smoothing: float = setting(
        0.0, "Smoothing", Number(0, 0.99),
        "The share of each target spread over all classes.",
        lambda settings: LOSSES[settings.loss].is_joint)
    dropout: float | None = setting(
        0.0, "Dropout", Number(0, 0.99, words={OWN: None}),
        "The share of units silenced in each step.", lambda settings: settings.model != "linear")
    augment: float = setting(
        0.0, "Augment", Number(0, 3, words={"off": 0.0, "on": 1.0, "false": 0.0, "true": 1.0}),
        "Random shift, turn and zoom. 1 is up to 2 pixels, 10° and 10%.", _sees_pixels, bare="on")
    mirror: bool = switch(
        "Mirror", "Flip half of the training images left to right.", applies=_sees_pixels)
    balance: bool = switch(
        "Balance", "Draw every class equally often, however rare it is.")
    init: str = setting(
        "default", "Init", Choice(("default", "normal", "zeros")),
        "The first weights: PyTorch's own, deviation 0.01, or all zero.")
    scaling: str = setting(
        "standard", "Scaling", Choice(("standard", "unit", "raw")),
        "Pixels as mean 0 and deviation 1, as 0..1, or as 0..255.", _sees_pixels)
    image_size: str = setting(
        "auto", "Image size", Size(4, 512),
        "Auto keeps the images' own size, up to 64 pixels, or 224 if pretrained.")
    grey: bool = switch(
        "Grey", "Drop the images' colour.")
    weights: str = setting(
        "hub", "Weights", ChoiceOrPath(("hub",), "a file"),
        "The pretrained network: from the Hugging Face hub, or a file.",
        lambda settings: settings.is_transfer)
    train_size: int = setting(
        0, "Train size", Number(1, 10_000_000, int, {"all": 0}),
        "Train on this many images. A few hundred show overfitting.")
    validation: int | float = setting(
        0, "Validation", CountOrShare(1, 10_000_000, int, {"none": 0}),
        "Training images to hold out and score at each epoch.")
    group: str = setting(
        "", "Group", Text(200),
        "Keep samples in one split by a table's column, or a pattern in their names.")
    corrections: str = setting(
        "", "Corrections", Text(4096),
        "A CSV file of images to relabel or drop. In the app, k, l and d fill it.")
    patience: int = setting(
        0, "Patience", Number(1, 100_000, int, {"off": 0}),
        "Stop once validation has not improved for this many epochs.", live=True)
    seed: int = setting(
        0, "Seed", Number(0, 2**32 - 1, int),
        "The same seed gives the same run.")
    device: str = setting(
        "auto", "Device", Choice(("auto", "cpu", "cuda", "mps")),
        "Where to train. Auto takes a GPU where that is faster, and right.")
    precision: str = setting(
        "auto", "Precision", Choice(("auto", "float32", "bfloat16")),
        "Auto trains in bfloat16 where that is faster.")
    threads: int = setting(
        0, "Threads", Number(1, 256, int, {"auto": 0}),
        "CPU threads. Auto chooses from the model and the machine.")
    name: str = setting(
        "", "Name", Name(50),
        "What to call the run. Empty uses the preset's name.")
    # fmt: on

    def __post_init__(self) -> None:
        for name in SPECS:
            object.__setattr__(self, name, parse(name, getattr(self, name)))
        if architecture := architecture_of(self.model):
            widths = self.hidden or architecture.widths or Settings.hidden
            object.__setattr__(self, "hidden", widths)
            object.__setattr__(self, "dropout", self.dropout or 0.0)
        self.checked_plan(classes=10)

    @property
    def is_transfer(self) -> bool:
        return bool(network_of(self.model))

    @property
    def is_timm(self) -> bool:
        return self.model.startswith(TIMM)

    @property
    def smoothing(self) -> float:
        """The label smoothing that has an effect."""
        return self.label_smoothing if LOSSES[self.loss].is_joint else 0.0

    @property
    def own_model(self) -> ModelFile | None:
        """The user's code, if the model is theirs. It runs only with their consent."""
        return ModelFile.parse(self.model)

    def plan(
        self, classes: int, shape: Shape = (1, 28, 28), features: int = RESNET_FEATURES
    ) -> Plan | None:
        """`features` is how many numbers a frozen network gives, if the model has one."""
        if (architecture := architecture_of(self.model)) is None:
            return None
        inputs = (features,) if self.is_transfer else shape
        plan = Plan(inputs, self.activation, self.dropout or 0.0)
        architecture.body(plan, self.hidden if _has_widths(self) else ())
        return plan.dense(classes)

    def checked_plan(self, classes: int, shape: Shape = (1, 28, 28)) -> Plan | None:
        if (plan := self.plan(classes, shape)) and plan.parameters > MAX_PARAMETERS:
            raise SettingError(
                "hidden", f"makes {plan.parameters:,} parameters; the limit is {MAX_PARAMETERS:,}"
            )
        return plan

    def changed(self, values: dict[str, Any]) -> Settings:
        """A copy with new values. Unless they are given, a new model brings its own widths,
        and a user's model its own dropout too."""
        values = {name: parse(name, value) for name, value in values.items()}
        model = values.get("model", self.model)
        architecture = architecture_of(model)
        if architecture and model != self.model and architecture.widths:
            values.setdefault("hidden", ())
        elif not architecture and not self.own_model:
            values = {"hidden": (), "dropout": None} | values
        return replace(self, **values)

    def in_use(self) -> dict[str, Any]:
        """The settings that have an effect, given this model, loss and optimizer."""
        return {name: getattr(self, name) for name, spec in SPECS.items() if spec.applies(self)}

    def recipe(self) -> dict[str, Any]:
        """What decides the result: the settings in use, less those that only name things."""
        return {k: v for k, v in self.in_use().items() if k not in ("preset", "name")}

    def text(self, name: str) -> str:
        """A setting's value as the form shows it."""
        rule = SPECS[name].rule
        value = getattr(self, name)
        if isinstance(rule, Switch):
            return "on" if value else "off"
        if isinstance(rule, Number) and not value and value in rule.words.values():
            return next(iter(rule.words))
        return OWN if value == () else as_text(value)


SPECS: dict[str, Spec] = {each.name: each.metadata["spec"] for each in fields(Settings)}


def setting_name(spelling: str) -> str:
    """The field that `batch-size` or `batch_size` stands for."""
    name = spelling.strip().lower().replace("-", "_")
    if name not in SPECS:
        known = (dashed(each) for each in SPECS)
        raise SettingError(spelling, f"no such setting{did_you_mean(spelling, known)}")
    return name


def parse(name: str, value: object) -> Any:
    """One setting's checked value, from text or from a TOML or JSON value."""
    rule = SPECS[name].rule
    text = OWN if value in (None, ()) else as_text(value).strip()
    try:
        return rule.parse(text)
    except ValueError:
        hint = did_you_mean(text, rule.options) if isinstance(rule, Choice) else ""
        raise SettingError(name, f"must be {rule.allowed}, not {text[:80]!r}{hint}") from None


def from_preset(name: str) -> Settings:
    preset = parse("preset", name)
    return Settings(preset=preset).changed(PRESETS[preset].values)
