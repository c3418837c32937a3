import pytest

from mnist_tui.errors import InputError, SettingError
from mnist_tui.settings.config import resolve
from mnist_tui.settings.definition import SPECS, Settings, from_preset
from mnist_tui.settings.presets import PRESETS
from mnist_tui.settings.schedules import SCHEDULES, Span


def test_the_default_is_the_published_tutorial_recipe():
    settings = from_preset("tutorial")
    assert (settings.lr, settings.momentum, settings.batch_size, settings.epochs) == (
        0.01,
        0.5,
        64,
        10,
    )
    assert settings.plan(10).parameters == 785 * 512 + 513 * 256 + 257 * 128 + 129 * 64 + 65 * 10


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_being_written_as_the_form_shows_it(name):
    settings = from_preset(name)
    assert Settings(**{field: settings.text(field) for field in SPECS}) == settings


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("lr", "nan", "lr: must be a number from"),
        ("lr", "1e", "lr: must be a number from"),
        ("lr", "0", "lr: must be a number from"),
        ("batch_size", "2.5", "batch-size: must be a whole number from 1"),
        ("epochs", "", "epochs: must be a whole number"),
        ("activation", "rleu", "did you mean relu"),
        ("preset", "fsat", "did you mean fast"),
        ("model", "cnnn", "did you mean cnn"),
        ("dataset", "fashion", "did you mean fashion-mnist"),
        ("hidden", "10,-1", "hidden: must be 1 to 32 widths"),
        ("hidden", "65536,65536", "the limit is 200,000,000"),
        ("name", "a\x1b[2J", "name: must be up to 50 printable"),
    ],
)
def test_a_bad_setting_is_named_with_what_is_allowed(name, text, message):
    with pytest.raises(SettingError, match=message):
        resolve({name: text})


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    config = tmp_path / "run.toml"
    config.write_bytes(b'\xef\xbb\xbfpreset = "fast"\r\nlr = 0.5\r\nbatch-size = 32\r\n')
    settings = resolve({"lr": "0.25"}, config)
    assert (settings.model, settings.batch_size, settings.lr) == ("fast-cnn", 32, 0.25)


def test_paths_in_a_file_are_relative_to_that_file(tmp_path):
    (tmp_path / "digits.csv").touch()
    (tmp_path / "run.toml").write_text('dataset = "digits.csv"')
    assert resolve({}, tmp_path / "run.toml").dataset == str(tmp_path / "digits.csv")


@pytest.mark.parametrize(
    ("content", "message"), [("epoch = 3", "did you mean epochs"), ("lr = = 3", "line 1")]
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "run.toml").write_text(content)
    with pytest.raises(InputError, match=rf"run\.toml: .*{message}"):
        resolve({}, tmp_path / "run.toml")


def test_another_model_brings_its_own_widths_unless_some_are_given():
    assert resolve({"model": "cnn"}).hidden == (16, 32)
    assert resolve({"model": "cnn", "hidden": "4,4,4"}).hidden == (4, 4, 4)


def test_schedules_have_their_textbook_shapes():
    assert [SCHEDULES["cosine"](at) for at in (0, 0.5, 1)] == pytest.approx([1, 0.5, 0])
    assert [SCHEDULES["one-cycle"](at) for at in (0, 0.15, 1)] == pytest.approx([0.04, 1, 0])


def test_more_epochs_stretch_the_rest_of_a_schedule_or_start_a_new_cycle():
    stretched = Span(100).moved(50, 200)
    assert [stretched.progress(step) for step in (50, 125, 200)] == [0.5, 0.75, 1]
    renewed = Span(100).moved(100, 200)
    assert [renewed.progress(step) for step in (100, 150)] == [0, 0.5]
