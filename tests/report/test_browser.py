"""The report as a local file in headless Chromium, with no network."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

import exactpca
from exactpca.report import write_report

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0  # the sandbox cannot start as root
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# The middle of the pixels that have about this colour, from the canvas's corner.
FIND = """(canvas, colour) => {
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let [x, y, count] = [0, 0, 0];
  for (let at = 0; at < data.length; at += 4)
    if (data[at + 3] > 150 && colour.every((part, j) => Math.abs(data[at + j] - part) < 4))
      [x, y, count] = [x + ((at / 4) % width), y + Math.floor(at / 4 / width), count + 1];
  return count ? { x: x / count, y: y / count } : null;
}"""
BLUE, ORANGE, YELLOW = [0, 114, 178], [230, 159, 0], [253, 231, 37]


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=not IS_ROOT
        )


@pytest.fixture
def visit(browser):
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Row 31 is alone in its group and the highest in `c`, and row 3 has a gap."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    frame.loc[30], frame.loc[2, "a"] = (6, -5, 7), np.nan
    model = exactpca.fit(frame, missing="drop")
    path = tmp_path_factory.mktemp("report") / "sites.html"
    groups = np.where(frame.index == 30, "odd", "common")
    write_report(path, model, frame, groups=groups, group_name="kind")
    return path, model.transform(frame)


def find(page, colour):
    return page.locator(".plot canvas").evaluate(FIND, colour)


def tip_at(page, colour):
    page.locator(".plot canvas").hover(position=find(page, colour))
    return page.locator("#tip").inner_text().split("\n")


def test_every_figure_loads_offline(visit, sites):
    widths = visit(sites[0]).locator("img").evaluate_all("all => all.map(i => i.naturalWidth)")
    assert len(widths) == 7 and all(widths)


def test_hovering_names_the_row_and_its_scores_on_the_chosen_axes(visit, sites):
    page, scores = visit(sites[0]), sites[1]
    before = find(page, ORANGE)
    for across, up in ("PC1", "PC2"), ("PC3", "PC1"):
        page.get_by_label("Across").select_option(index=int(across[2]) - 1)
        page.locator("#up").select_option(index=int(up[2]) - 1)
        label, group, *numbers = tip_at(page, ORANGE)
        assert (label, group) == ("row 31", "kind: odd")
        shown = {name: float(value) for name, value in (line.split(": ") for line in numbers)}
        assert shown == pytest.approx(dict(scores.loc[30, [across, up]]), abs=0.01)
    assert find(page, ORANGE) != before
    page.mouse.move(0, 0)
    assert page.locator("#tip").is_hidden()


def test_colouring_by_a_column_and_hiding_a_group(visit, sites):
    page = visit(sites[0])
    page.get_by_role("button", name="odd").click()
    assert find(page, BLUE) and not find(page, ORANGE)
    page.locator("#colour").select_option(label="c")
    assert tip_at(page, YELLOW)[:2] == ["row 31", "c: 7"]


def test_a_phone_needs_no_sideways_scrolling(visit, sites):
    page = visit(sites[0])
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_hostile_names_stay_text(visit, hostile, tmp_path):
    script, image = hostile[:2]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 5)), columns=hostile)
    frame.iloc[0, 0] = 40
    frame[hostile[1]] = 2 * frame[hostile[0]]
    model = exactpca.fit(frame, 2)
    write_report(
        path := tmp_path / "hostile.html",
        model,
        frame,
        title=script,
        row_labels=hostile * 6,
        groups=[image] + [script] * 29,
        group_name=image,
        reading=hostile,
        rotation=model.rotate(),
        rule=image,
    )
    page = visit(path)
    assert page.title() == page.locator("h1").inner_text() == script
    assert page.locator("#reading li").all_inner_texts()[:4] == hostile[:4]
    assert set(hostile[:4]) <= set(page.locator("tbody th").all_inner_texts())
    assert f"{image} = 2*{script}" in page.locator("#findings").inner_text()
    assert tip_at(page, ORANGE)[:2] == [script, f"{image}: {image}"]
    assert page.locator("script").count() == 2
    assert page.locator("img").evaluate_all("all => all.every(i => i.naturalWidth)")
    assert page.evaluate("window.ran") is None
