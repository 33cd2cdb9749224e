"""The page in real Chromium. COVERSIEVE_SCREENSHOTS names a folder to keep pictures in."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from coversieve import Catalog
from tests.sounds import encode, music
from tests.support import as_track, index, msd_song, program, run, serving, write_msd
from tests.test_folders import faint_cover

KEY = "a-key-of-sufficient-length"
HOSTILE = "<img src=x onerror=alert(1)> it's"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture(scope="module")
def folder(song_folder, songs, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("web")
    folder = shutil.copytree(song_folder, scratch / "catalog")
    (scratch / "song.flac").write_bytes(encode(music(40, 16_000), 16_000, "flac", "flac"))
    odd = write_msd(scratch / "odd.h5", [msd_song("zz'$(false)", 1, title=HOSTILE, tempo=0)])
    index(folder, odd, scratch / "song.flac")
    run("evaluate", "--catalog", folder, "--labels", songs / "songs.csv", "--calibrate")
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder.parent / "log", "serve", "--catalog", folder) as client:
        yield str(client.base_url)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1200, "height": 760}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    local = ("http://127.0.0.1:", "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def picture(page, name):
    if folder := os.environ.get("COVERSIEVE_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def test_the_first_click_gives_matches_and_the_next_their_alignment(page, url, folder):
    page.goto(url)
    expect(page.locator("#status")).to_contain_text("Pick a track")
    page.locator("#tracks button").first.click()
    best = Catalog.open(folder).match("amber-avenue/cover-1").matches[0]
    expect(page.locator("#matches summary").first).to_contain_text(
        re.compile(f"{best.id}.*work {best.work_id}.*% cover")
    )
    page.locator("#matches summary").first.click()
    expect(page.locator("#matches figcaption").first).to_contain_text("Along the top")
    pixels = "c.getContext('2d').getImageData(0, 0, c.width, c.height).data.buffer"
    colours = page.locator("canvas").first.evaluate(f"c => [...new Set(new Uint32Array({pixels}))]")
    path_colour = 0xFF0C59E8
    assert len(colours) > 100
    assert path_colour in colours
    picture(page, "matches")


def test_a_possible_cover_is_shown_as_such(page, url, folder):
    features = as_track(faint_cover(Catalog.open(folder))).features()
    page.route("**/v1/features", lambda route: route.fulfill(json=features))
    page.goto(url)
    page.locator("#file").set_input_files(folder.parent / "song.flac")
    expect(page.locator("#matches summary").first).to_contain_text("% possible cover")
    expect(page.locator("#status")).to_contain_text(re.compile(r"^\d+ possible cover"))


def test_it_works_by_keyboard_on_a_phone_and_titles_stay_text(page, url):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(url)
    for key in ("Tab", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("onerror")
    expect(page.locator("#tracks-status")).to_have_text("1 found")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#query-name")).to_have_text(HOSTILE)
    expect(page.locator("#status")).to_contain_text("No cover was found")
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("canvas").first).to_be_visible()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    picture(page, "phone")
    page.locator("#search").fill("no such thing")
    expect(page.locator("#tracks-status")).to_contain_text("No track has")


def test_a_dropped_file_is_matched_and_a_bad_one_explained(page, url, folder):
    page.goto(url)
    held = []
    page.route("**/v1/features", lambda route: held.append(route), times=1)
    page.locator("#file").set_input_files(folder.parent / "song.flac")
    expect(page.locator("#status")).to_have_attribute("data-state", "busy")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator("#matches summary").first).to_contain_text(
        re.compile("song.flac.*same recording")
    )
    dropped = page.evaluate_handle(
        "() => { const d = new DataTransfer(); d.items.add(new File(['hi'], 'a.mp3')); return d }"
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#status")).to_have_attribute("data-state", "error")
    expect(page.locator("#matches li")).to_have_count(0)


def test_the_controls_show_live_counts_the_curve_and_a_curl_command_that_works(page, url, folder):
    page.goto(url)
    page.locator("#search").fill("onerror")
    expect(page.locator("#tracks-status")).to_have_text("1 found")
    page.locator("#tracks button").click()
    page.get_by_role("button", name="Rejectors").click()
    page.get_by_role("checkbox", name="tempo").check()
    expect(page.locator("#status")).to_contain_text(f"{len(Catalog.open(folder)) - 1} of ")
    page.get_by_role("checkbox", name="tempo").uncheck()
    for name in ("duration", "chroma"):
        page.get_by_role("checkbox", name=name).check()
    page.get_by_label("chroma amount").press("ArrowRight")
    setting = {
        "duration": {},
        "chroma": {"keep_fraction": 0.02},
        "progression": {"keep_fraction": 0.01},
    }
    expected = Catalog.open(folder).prune(
        "zz'$(false)", rejectors=setting, rule="union", explain=True
    )
    for name, report in expected.explanation.items():
        expect(page.get_by_label(f"{name} keeps")).to_have_text(
            re.compile(f"^{report.count} in .* ms")
        )
    expect(page.locator("#curve .marker")).to_have_count(1)
    picture(page, "rejectors")
    program("curl")
    reply = subprocess.check_output(page.locator("#curl").inner_text(), shell=True)
    assert json.loads(reply)["ids"] == expected.ids


def test_it_asks_for_a_key_and_the_api_docs_load_from_here(page, folder, tmp_path):
    with serving(
        tmp_path / "log", "serve", "--catalog", folder, env={"COVERSIEVE_API_KEYS": KEY}
    ) as client:
        page.goto(str(client.base_url))
        for key, outcome in (("wrong", "not accepted"), (KEY, "found")):
            page.locator("#key").fill(key)
            page.locator("#key").press("Enter")
            expect(page.locator("#tracks-status")).to_contain_text(outcome)
        page.locator("#tracks button").first.click()
        expect(page.locator("#matches li")).to_have_count(10)
        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("/v1/prune/batch")).to_be_visible()
        page.goto(str(client.base_url))
        expect(page.locator("#tracks li").first).to_be_visible()
    page.locator("#tracks button").first.click()
    expect(page.locator("#status")).to_contain_text("does not answer")
