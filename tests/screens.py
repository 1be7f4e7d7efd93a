"""Driving a controller without a terminal."""


def text_of(controller):
    rows = ("".join(text for text, _ in row) for row in controller.rows())
    return "\n".join(rows).replace("\xa0", " ")


def press(controller, *keys):
    """Each argument is a key's name in angle brackets, or characters to type. Gives the screen."""
    for part in keys:
        for key in [part[1:-1]] if part.startswith("<") and len(part) > 2 else part:
            controller.press(key)
    return text_of(controller)
