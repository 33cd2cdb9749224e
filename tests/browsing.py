"""Real browsers, a real proxy and an accessibility checker, for the tests of the page."""

import os
import shutil
from base64 import b64decode
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support import eventually, free_port, program, running

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off; client_max_body_size 8m;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; location /tools/covers/ {{ proxy_pass {url}/; }} }}
}}
"""
# The page's policy lets no script fetch a blob's address, so the tests keep the blobs themselves.
_KEEP_BLOBS = """
window.blobs = {};
const create = URL.createObjectURL;
URL.createObjectURL = (blob) => { const url = create(blob); blobs[url] = blob; return url };
"""


@contextmanager
def launched(name, downloads):
    with sync_playwright() as playwright:
        if name == "chromium":
            where = {"executable_path": program("chromium")}
        else:
            # This channel drives an ordinary Firefox, over WebDriver BiDi.
            path = shutil.which("firefox") or program("firefox-esr")
            where = {"channel": "moz-firefox", "executable_path": path}
            # The panel would take the keyboard from the page.
            where["firefox_user_prefs"] = {"browser.download.alwaysOpenPanel": False}
        browser = getattr(playwright, name).launch(**where, downloads_path=downloads)
        browser.downloads = downloads
        yield browser
        browser.close()


@contextmanager
def watched_page(browser):
    """A page with storage of its own, which may neither fail nor ask for anything elsewhere."""
    context, faults = browser.new_context(viewport=DESKTOP), []
    page, local = context.new_page(), ("http://127.0.0.1:", "data:", "blob:")
    page.add_init_script(_KEEP_BLOBS)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    context.close()
    assert not faults, faults


@contextmanager
def behind_nginx(url, folder):
    """The address of a service at a sub-path, of which it knows nothing."""
    port = free_port()
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, url=url.rstrip("/")))
    proxied = f"http://127.0.0.1:{port}/tools/covers/"

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{proxied}livez", trust_env=False).is_success

    with running(program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"):
        eventually(answers, 30)
        yield proxied


def inspect(page, name):
    """Check what is showing. COVERSIEVE_SCREENSHOTS names a folder to keep a picture of it in."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if page.context.browser.browser_type.name == "chromium":
        if folder := os.environ.get("COVERSIEVE_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()


def clip_playing(page):
    """The bytes that the page's player holds."""
    encoded = """async () => {
      const reader = new FileReader();
      reader.readAsDataURL(blobs[document.getElementById("audio").src]);
      await new Promise((loaded) => (reader.onload = loaded));
      return reader.result.split(",")[1];
    }"""
    return b64decode(page.evaluate(encoded))


def downloaded(page, label):
    """The text that a button saves. Firefox tells Playwright nothing of it."""
    folder = page.context.browser.downloads
    earlier = set(folder.iterdir())
    page.get_by_role("button", name=label, exact=True).click()

    def saved():
        new = set(folder.iterdir()) - earlier
        return not any(path.suffix in (".part", ".crdownload") for path in new) and b"".join(
            map(Path.read_bytes, new)
        )

    return eventually(saved, 30).decode()
