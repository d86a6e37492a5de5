import pytest
from playwright.sync_api import expect

import banditlab as bl

pytestmark = [pytest.mark.long, pytest.mark.browser, pytest.mark.xdist_group("browser")]
LABEL = "</script><img src=x> 漢字"


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_page_plays_pauses_and_seeks_without_a_network(notebook, tmp_path):
    env = bl.envs.MultiArmed([0.2, 0.7])
    result = bl.run(env, {LABEL: bl.policies.UCB()}, 500, replicates=3, seed=0)
    result.animate(save=tmp_path / "run.html", seconds=2)
    with notebook.page.context.browser.new_context(offline=True) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.clock.install(time=0)
        page.goto(address := (tmp_path / "run.html").as_uri())
        page.clock.pause_at(3600)
        timeline, picture = page.get_by_label("Timeline"), page.locator("#picture")
        expect(page.locator("li")).to_have_text(f"{LABEL} {result.final(LABEL).mean():.1f}")
        last = picture.get_attribute("src")

        page.get_by_role("button", name="Play").click()
        page.clock.run_for(1000)
        page.get_by_role("button", name="Pause").click()
        page.clock.run_for(1000)
        assert timeline.input_value() == "12" and picture.get_attribute("src") != last

        timeline.press("End")
        assert picture.get_attribute("src") == last
        assert [url for url in requests if not url.startswith("data:")] == [address]
