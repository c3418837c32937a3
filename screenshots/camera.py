"""A terminal's cells as a picture. Blocks and braille are drawn, as terminals draw them."""

from functools import cache

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 12, 24  # of a cell, in pixels
MARGIN = 14  # pixels around the terminal
NAMED = {
    "black": "#1b1b1b",
    "red": "#e05561",
    "green": "#8cc265",
    "brown": "#d1a352",
    "blue": "#4aa5f0",
    "magenta": "#c162de",
    "cyan": "#42b3c2",
    "white": "#d7dae0",
}
# The part of a cell that each block fills, in eighths: left, top, right, bottom.
BLOCKS = (
    {"▀": (0, 0, 8, 4)}
    | {block: (0, 7 - i, 8, 8) for i, block in enumerate("▁▂▃▄▅▆▇█")}
    | {block: (0, 0, i + 1, 8) for i, block in enumerate("▏▎▍▌▋▊▉")}
)
# Which quarters each quadrant fills, as columns and rows.
QUADRANTS = {"▘": [(0, 0)], "▝": [(1, 0)], "▖": [(0, 1)], "▗": [(1, 1)], "▚": [(0, 0), (1, 1)]}
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@cache
def _font(is_bold):
    name = "DejaVuSansMono-Bold.ttf" if is_bold else "DejaVuSansMono.ttf"
    return ImageFont.truetype(name, 20)


def _colour(name, default):
    return default if name == "default" else NAMED.get(name.removeprefix("bright"), f"#{name}")


def _colours(cell):
    ink = _colour(cell.fg, NAMED["white"])
    ground = _colour(cell.bg, NAMED["black"])
    return (ground, ink) if cell.reverse else (ink, ground)


@cache
def _tile(character, ink, ground, is_bold):
    tile = Image.new("RGB", (WIDTH, HEIGHT), ground)
    pen = ImageDraw.Draw(tile)
    if character in BLOCKS:
        left, top, right, bottom = BLOCKS[character]
        box = left * WIDTH / 8, top * HEIGHT / 8, right * WIDTH / 8 - 1, bottom * HEIGHT / 8 - 1
        pen.rectangle(box, ink)
    elif character in QUADRANTS:
        for column, row in QUADRANTS[character]:
            left, top = column * WIDTH // 2, row * HEIGHT // 2
            pen.rectangle((left, top, left + WIDTH // 2 - 1, top + HEIGHT // 2 - 1), ink)
    elif "⠀" <= character <= "⣿":
        for bit, (column, row) in enumerate(BRAILLE_DOTS):
            if (ord(character[0]) - 0x2800) >> bit & 1:
                pen.ellipse((1 + 6 * column, 1 + 6 * row, 4 + 6 * column, 4 + 6 * row), ink)
    else:
        pen.text((0, 0), character, ink, _font(is_bold))
    return tile


def photograph(terminal):
    terminal.text()
    screen = terminal.screen
    size = screen.columns * WIDTH + 2 * MARGIN, screen.lines * HEIGHT + 2 * MARGIN
    picture = Image.new("RGB", size, _colours(screen.buffer[0][0])[1])
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            tile = _tile(cell.data, *_colours(cell), cell.bold)
            picture.paste(tile, (MARGIN + column * WIDTH, MARGIN + row * HEIGHT))
    return picture
