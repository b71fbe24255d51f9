"""What workers write stays text, in the page and in the report."""

import pytest
from playwright.sync_api import expect
from web.serving import shell_worker, write_flow

HTML = """"'></pre></title><img id=planted src=x onerror="window.ran=1"><script>window.ran=1</script>"""
FLOW = f"""
HTML = {HTML!r}

def check(result):
    if not Path("rejected").exists():
        Path("rejected").touch()
        raise Reject(HTML)

async def main(run, text: str):
    await run.do(Job(HTML, HTML, inputs={{"in.html": HTML}}, check=check))
    await run.step(HTML + " step", lambda: HTML)
    run.report({{HTML: HTML}})
    await run.decide("../" + HTML, HTML, show={{"<img id=planted>.png": HTML, "a.svg": HTML, "b": "ad\\u202emin"}})
    return "answered"
"""
WORKER = """
cat "$INSPAN_IN/in.html"; cat "$INSPAN_IN/in.html" >&2; printf '\\n\\033[31mred\\033[0m \\377\\n'
cp "$INSPAN_IN/in.html" "$INSPAN_OUT/<img id=planted>.html"
"""


@pytest.fixture
def launch(cli):
    arguments = (write_flow(cli, FLOW), f"text={HTML}", "--worker", shell_worker(cli, WORKER))
    return cli("run", *arguments, "--id", "r", "--json", code=3).json["jobs"][0]["launches"][0]["id"]


def assert_is_text(page):
    assert HTML in page.locator("body").text_content(), page.url
    assert page.locator("#planted, body script").count() == 0, page.url
    assert page.evaluate("window.ran") is None


def test_html_in_names_logs_and_files_stays_text(site, page, launch):
    path = f"/runs/r/launches/{launch}"
    for address in (site.address, site.url("/runs/r"), site.url("/runs/r", q=HTML), site.url("/memory", news=HTML)):
        page.goto(address)
        assert_is_text(page)
    for query in ({"tab": "prompt"}, {"tab": "inputs"}, {"tab": "outputs"}, {"stream": "stderr"}, {}):
        page.goto(site.url(path, **query))
        expect(page.locator("#tab")).to_contain_text(HTML)
        assert_is_text(page)
    expect(page.locator(".said")).to_contain_text("\nred �")
    page.goto(site.url(f"{path}/file", file="out/<img id=planted>.html"))
    assert_is_text(page)

    page.goto(site.url("/runs/r"))
    page.get_by_role("link", name="Review and answer").click()
    expect(page.locator("pre")).to_have_text([HTML, "ad\\u202emin"])
    assert_is_text(page)
    page.get_by_role("button", name="Yes").click()
    expect(page.locator("#result pre")).to_have_text("answered")


def test_a_report_is_one_file_that_loads_nothing(cli, page, launch):
    path = cli("report", "r").out.strip()
    assert path == str(cli.cwd / "r.html")
    cli("rm", "r")
    requests = []
    page.on("request", lambda request: request.url.startswith("data:") or requests.append(request.url))
    page.goto(f"file://{path}")

    assert_is_text(page)
    assert requests == [f"file://{path}"]
    assert page.locator("script, form, a:not([href^='#'])").count() == 0
    expect(page.locator(".bar").first).to_have_css("display", "flex")
    page.locator(".bar").first.click()
    expect(page.get_by_label("Verdict").first.get_by_text(HTML)).to_be_visible()
    expect(page.locator(f"[id='{launch}'] .file .mono")).to_have_text(["prompt.md", "out/<img id=planted>.html"])
