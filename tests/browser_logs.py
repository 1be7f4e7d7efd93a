"""Scripted logs of an agent that drives a browser, and the screenshots in them."""

import base64
import hashlib
from io import BytesIO

from example_logs import atif, write
from PIL import Image

from blindpane import import_logs


def picture(colour, kind="PNG", size=(320, 160), **options):
    """White, with the lower right quarter in a colour."""
    image = Image.new("RGB", size, "white")
    image.paste(colour, (size[0] // 2, size[1] // 2, *size))
    image.save(data := BytesIO(), kind, **options)
    return data.getvalue()


CART, DECLINED, WITHHELD = picture("blue"), picture("red"), picture("lime")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def block(data):
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def browser_run(*screenshots):
    """The screenshots are in E2, E4 and so on. The report has one more."""
    messages = [{"role": "user", "content": "Order the toner."}]
    for number, data in enumerate(screenshots):
        call = {"type": "tool_use", "id": f"t{number}", "name": "computer", "input": {"x": number}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": [block(data)]}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    report = [{"type": "text", "text": "The order is placed."}, block(WITHHELD)]
    return {"messages": [*messages, {"role": "assistant", "content": report}]}


def run_with_side_file(address):
    run = atif()
    image = {"type": "image", "source": {"media_type": "image/png", "path": address}}
    run["steps"][2]["observation"]["results"][0]["content"] = [image]
    return run


def import_run(folder, run=None):
    """Writes folder/logs/run.json, and imports it into folder/study."""
    (folder / "logs").mkdir(exist_ok=True)
    write(folder / "logs/run.json", run or browser_run(CART, DECLINED))
    return import_logs(folder / "logs/run.json", folder / "study")


def stored(folder, data):
    return folder / "study/images" / f"{sha256(data)}.png"
