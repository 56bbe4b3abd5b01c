import io

from PIL import Image


def picture(kind="png", size=(64, 48), mode="RGB"):
    file = io.BytesIO()
    Image.new(mode, size).save(file, kind)
    return file.getvalue()
