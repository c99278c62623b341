import io
import time
from contextlib import suppress
from email.utils import formatdate

import numpy as np
import pytest
from PIL import Image

from suchlike.content import decoding, download
from suchlike.server.workbench.pictures import thumbnail
from tests.content.helpers import fit, matrix, serving

SHADES = np.arange(0, 256, 8, np.uint8).reshape(4, 8).repeat(6, 0).repeat(6, 1)


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def shown(data, folder):
    """The greys that the features are computed from, and those of the server's thumbnail."""
    (folder / "picture").write_bytes(data)
    return [decoding.square(each)[..., 0] for each in (data, thumbnail(str(folder), "picture"))]


def test_images_are_read_only_below_their_folder(pictures, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 2000)
    Image.new("RGB", (50, 50)).save(pictures / "huge.png")
    Image.new("RGB", (9, 9)).save(outside := pictures.parent / "outside.png")
    (pictures / "link.png").symlink_to(outside)
    (pictures / "bad.png").write_text("no image")
    names = ["red.png", "blue.png", "rose.jpg, red.png", "../outside.png", "link.png"]
    names += [str(outside), "bad.png", "gone.png", "huge.png"]
    signals = fit({"photo": names}, image_folder=pictures)
    assert signals["photo"].top_k(1, np.array([0])).indices.tolist() == [2]
    assert np.isnan(matrix(signals["photo"])[3:]).all()
    for fault in ("3 images outside", "broken: 'bad.png'", "missing: 'gone.png'", "megapixels"):
        assert fault in "".join(signals.notes)


@pytest.mark.parametrize(
    ("mode", "format"),
    [("RGB", "JPEG"), ("RGBA", "PNG"), ("RGBA", "WEBP"), ("LA", "TIFF"), ("I;16", "PNG")],
)
def test_images_are_turned_upright(tmp_path, mode, format):
    sideways, exif = np.rot90(SHADES), Image.Exif()
    image = Image.fromarray(sideways * np.uint16(257) if mode == "I;16" else sideways).convert(mode)
    exif[0x0112] = 6
    for greys in shown(saved(image, format, exif=exif), tmp_path):
        wanted = decoding.square(saved(Image.fromarray(SHADES)))[..., 0]
        np.testing.assert_allclose(greys, wanted.astype(int), atol=12)


@pytest.mark.parametrize(
    ("dtype", "white", "format"),
    [
        *[("<u2", 65535, "PNG"), ("<u2", 65535, "TIFF"), (">u2", 65535, "TIFF")],
        *[("i4", 65535, "TIFF"), ("i4", 255, "TIFF"), ("f4", 1, "TIFF")],
    ],
)
def test_deep_greys_keep_their_shades(tmp_path, dtype, white, format):
    deep = Image.fromarray((SHADES * (white / 255)).astype(dtype))
    wanted = shown(saved(Image.fromarray(SHADES)), tmp_path)
    np.testing.assert_array_equal(shown(saved(deep, format), tmp_path), wanted)


def test_a_transparent_deep_grey_is_white():
    deep = Image.fromarray(np.array([[1000, 1001]], np.uint16))
    assert decoding.square(saved(deep, transparency=1000))[0, [0, -1], 0].tolist() == [255, 4]


def test_urls_are_fetched_only_if_asked_and_each_fault_is_named():
    requests, red = [], saved(Image.new("RGB", (9, 9), "red"))
    replies = {
        "/caf%C3%A9%20%E8%8C%B6.png?by=%C3%A9&to=%2F": (200, red),
        "/moved.png": (302, b"", {"Location": "/caf%C3%A9%20%E8%8C%B6.png?by=%C3%A9&to=%2F"}),
        "/gone.png": (404,),
        "/private.png": (403,),
        "/short.png": (200, red, {"Content-Length": 10**4}),
        "/page.png": (200, b"<html>"),
    }

    def answer(request):
        requests.append(request.headers["User-Agent"])
        request.reply(*replies[request.path])

    with serving(answer) as address:
        urls = [address + path for path in ["/café 茶.png?by=é&to=%2F", *list(replies)[1:]]]
        urls.append("http://127.0.0.1:port/a.png")
        unfetched = fit({"photo": urls, "thumbnail": urls})
        assert not unfetched and not requests
        assert "".join(unfetched.notes).count("--fetch-images") == 1
        signals = fit({"photo": urls}, fetch_images=True)
    assert signals["photo"].encoder.present().tolist() == [True] * 2 + [False] * 5
    assert all(agent.startswith("suchlike/") for agent in requests)
    causes = ["404 Not Found", "403 Forbidden", "cut short", "broken", "not a valid URL"]
    for cause, url, note in zip(causes, urls[2:], signals.notes[2:], strict=True):
        assert cause in note and url in note


def test_a_host_name_is_sent_in_ascii():
    assert download._request("https://bücher.example:8/ä").host == "xn--bcher-kva.example:8"


def test_a_busy_host_is_asked_again_when_it_said():
    times = []

    def answer(request):
        times.append(time.monotonic())
        request.reply(*[(429, b"", {"Retry-After": 1}), (503,), (200, b"ok")][len(times) - 1])

    with serving(answer) as address:
        assert download.Downloader(1, 1, 100).get(address) == b"ok"
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("wait", ["3600", formatdate(2**32, usegmt=True)], ids=["seconds", "date"])
def test_a_host_that_asks_for_a_long_wait_is_left_alone(wait):
    paths, downloader = [], download.Downloader(2, 1, 100)

    def answer(request):
        paths.append(request.path)
        request.reply(429, b"", {"Retry-After": wait})

    with serving(answer) as address:
        for path in "/a", "/b":
            with pytest.raises(download.DownloadError, match="Too Many Requests, so the host"):
                downloader.get(address + path)
    assert paths == ["/a"]


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nSlow: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_reply_that_trickles_is_cut_off_and_its_host_given_up(monkeypatch, start):
    monkeypatch.setattr(download, "REQUEST_SECONDS", 0.1)
    monkeypatch.setattr(download, "HOST_SECONDS", 0.05)
    causes, downloader, hurried = (
        [],
        download.Downloader(99, 1, 100),
        download.Downloader(0, 1, 100),
    )

    def answer(request):
        with suppress(OSError):
            request.wfile.write(start)
            while len(causes) < 4:
                request.wfile.write(b"x")
                time.sleep(0.02)

    with serving(answer) as address:
        for each in downloader, downloader, hurried, hurried:
            with pytest.raises(download.DownloadError) as error:
                each.get(address)
            causes.append(str(error.value))
    late = "no full reply within 0.1 s"
    given_up, ran_out = f"{late}, so the host was given up", "the time for all downloads ran out"
    assert causes == [late, given_up, late, ran_out]


def test_time_spent_on_other_links_does_not_count_against_a_host():
    host, now = download._Host(), time.monotonic()
    for _ in range(8):  # as many threads time out together
        host.failed(TimeoutError(), now - download.REQUEST_SECONDS)
    host.resume_at -= 3600
    host.wait()
    assert host.lost_seconds < download.HOST_SECONDS


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
def test_each_format_is_read(format):
    Image.new("RGB", (16, 16), (200, 40, 40)).save(file := io.BytesIO(), format)
    assert decoding.square(file.getvalue())[0, 0].tolist() == pytest.approx([200, 40, 40], abs=5)
