"""Posts' images: files under one folder, and nothing else. No address is ever fetched."""

import re
from os import stat_result
from pathlib import Path
from stat import S_ISREG

from PIL import Image, ImageOps

from modelserver.errors import ModelError

MOST_BYTES = 30_000_000
MOST_PIXELS = 64_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")  # Pillow has more, some of which start other programs.
_SIDE = 224  # Nothing here looks closer, so a JPEG need not be decoded at full size.
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_TOO_LARGE = f"larger than {MOST_BYTES // 10**6} MB or {MOST_PIXELS // 10**6} megapixels"


class ImageError(Exception):
    """One image cannot be used. The message says why, and never holds its name."""


class ImageFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.expanduser().resolve()
        if not self._folder.is_dir():
            raise ModelError(f"{folder} is not a folder. Give --images the one that holds the posts' images.")

    def open(self, name: str) -> Image.Image:
        """The image in RGB, upright and on white. An animation gives its first frame."""
        path, _ = self._find(name)
        try:
            with Image.open(path, formats=_FORMATS) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise Image.DecompressionBombError
                image.draft("RGB", (_SIDE, _SIDE))
                return _on_white(ImageOps.exif_transpose(image))
        except Image.DecompressionBombError:
            raise ImageError(_TOO_LARGE) from None
        except PermissionError:
            raise ImageError("not readable by this user") from None
        except Exception:  # On a damaged file, Pillow's decoders raise many kinds.
            raise ImageError(f"damaged, or not one of {', '.join(_FORMATS)}") from None

    def version(self, name: str) -> str:
        """Changes when the file appears, goes or is written again."""
        try:
            _, status = self._find(name)
        except ImageError:
            return ""
        return f"{name} {status.st_size} {status.st_mtime_ns}"

    def _find(self, name: str) -> tuple[Path, stat_result]:
        if _ADDRESS.match(name):
            raise ImageError("a web address, which is never fetched")
        try:
            path = (self._folder / name.replace("\\", "/")).resolve()
            if not path.is_relative_to(self._folder):
                raise ImageError("outside the image folder")
            status = path.stat()
        except (OSError, ValueError, RuntimeError):  # The last two: a null byte, and a loop of links.
            raise ImageError("not in the image folder") from None
        if not S_ISREG(status.st_mode):
            raise ImageError("not a file")
        if status.st_size > MOST_BYTES:
            raise ImageError(_TOO_LARGE)
        return path, status


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode == "I;16":  # Converting it would clip, not scale.
        image = image.point(lambda level: level / 257).convert("L")
    if not image.has_transparency_data:
        return image.convert("RGB")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
