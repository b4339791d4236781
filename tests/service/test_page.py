"""The web page and the interactive API page, in headless Chromium."""

import shutil
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.harness import Service, checked

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def watched(browser, url, **options):
    """A page that must raise no error, break no policy, and ask nothing of any other host."""
    faults = []
    with browser.new_context(base_url=url, viewport={"width": 1400, "height": 1000}, **options) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url)
        )
        yield page
    assert faults == []


@pytest.fixture
def page(browser, service):
    with watched(browser, service.url) as opened:
        yield opened


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def figure(page, name):
    return page.locator(f"[data-figure={name}] b")


def test_edit_predict_and_download(page, service):
    page.goto("/#predict/polyethylene")
    page.get_by_label("Monomers").fill("8")
    page.get_by_label("Selected distance").click()
    page.get_by_label("Selected distance").fill("1.35")
    lane = page.locator("[data-join='5']").bounding_box()
    page.mouse.move(lane["x"] + 5, lane["y"] + lane["height"] / 2)
    page.mouse.down()
    page.mouse.move(lane["x"] + 5, lane["y"] + lane["height"] / 4, steps=3)
    page.mouse.up()
    press(page, "Predict")
    expect(figure(page, "n_electrons")).to_have_text("130")
    expect(page.locator(".chain .atom")).to_have_count(50)
    expect(page.locator(".card:has(> h2:text('Mulliken')) rect")).to_have_count(16)

    job = service.get("/v1/jobs", limit=1)["items"][0]
    distances = np.full(15, 1.282)
    distances[[0, 5]] = 1.35, 1.1 * 1.282
    assert service.get(f"/v1/jobs/{job['id']}/request")["distances"] == pytest.approx(distances, abs=0.01)
    red = (
        "([x, y]) => document.querySelector('.heat canvas').getContext('2d').getImageData(x, y, 1, 1).data[0]"
    )
    assert page.evaluate(red, [1, 1]) > 240 and page.evaluate(red, [1, 1190]) < 100
    with page.expect_download() as download:
        press(page, "Dense .npy")
    assert np.array_equal(np.load(download.value.path()), service.matrix(job))


def test_relaxing_moves_the_chain_and_a_refusal_is_shown(page):
    page.goto("/#predict/polyethylene")
    press(page, "Relax")
    expect(figure(page, "tension_nn")).to_have_text("0.000")
    expect(page.get_by_label("Selected distance")).not_to_have_value("1.282")
    page.get_by_label("Selected distance").fill("2.4")
    press(page, "Predict")
    expect(page.get_by_role("alert")).to_contain_text("outside the model's range")


def test_a_long_chain_is_shown_a_window_at_a_time(page, service, model):
    job = service.run("/v1/predictions", model=model, monomers=2000)
    page.goto(f"/#jobs/{job['id']}")
    page.get_by_label("Window of").fill("1000")
    expect(page.get_by_text("Blocks 1000 to 1639")).to_be_visible()
    press(page, "Molden")
    expect(page.get_by_role("alert")).to_contain_text("limited to")


def test_jobs_are_followed_cancelled_and_retried(page, service):
    page.goto("/#jobs")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    level = {"method": "b3lyp", "grid_level": 9}
    service.submit("/v1/datasets", name="followed", family="polyethylene", monomers=7, count=2, level=level)
    row = page.get_by_role("row").filter(has_text="followed")
    expect(row).to_contain_text("0 of 2")
    for action, then in (("Cancel", "Retry"), ("Retry", "Cancel"), ("Cancel", "Retry")):
        row.get_by_role("button", name=action).click()
        expect(row.get_by_role("button")).to_have_text(then)
    expect(row).to_contain_text("cancelled")


def test_lineage_leads_from_a_model_to_its_dataset_and_pictures(page, model, dataset):
    page.goto(f"/#models/{model}")
    expect(page.get_by_role("cell", name="holdout")).to_be_visible()
    page.locator(".card:has(> h2:text('Trained on'))").get_by_role("link", name=dataset).click()
    expect(page.get_by_role("cell", name="trained").first).to_be_visible()
    press(page, "Matrix")
    picture = page.get_by_role("img", name=f"matrix of {dataset}")
    expect(picture).to_be_visible()
    page.reload()
    assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300


def test_text_from_a_file_stays_text(page, service, dataset):
    markup, content = "<b id='made'>PySCF</b>", service.download(f"/v1/datasets/{dataset}/export")
    with h5py.File(content, "r+") as file:
        file.attrs["program"] = markup
    checked(service.upload("marked-up", content.getvalue()))
    page.goto("/#datasets/marked-up")
    expect(page.get_by_text(markup)).to_be_visible()
    expect(page.locator("#made")).to_have_count(0)


def test_the_api_page_runs_an_example_offline(page):
    page.goto("/docs")
    page.get_by_text("Write any chain as XYZ").click()
    press(page, "Execute")
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")


def test_the_page_works_behind_an_api_key(browser, tmp_path, new_settings):
    with Service(tmp_path, api_keys="secret", **new_settings()) as service:
        with watched(browser, service.url, http_credentials={"username": "me", "password": "guess"}) as page:
            assert page.goto("/").status == 401
        with watched(browser, service.url, http_credentials={"username": "me", "password": "secret"}) as page:
            page.goto("/")
            press(page, "Predict")
            expect(figure(page, "n_orbitals")).to_have_text("508")
