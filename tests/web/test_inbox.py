import pytest
from playwright.sync_api import expect
from web.looking import look

from inspan.memory import Store

pytestmark = pytest.mark.full

KEYS = ("copy", "db", "db/replica", "deploys")
HUB = "# DB\r\n\r\nThe port is 5432.\r\n"


@pytest.fixture
def inbox(cli):
    (cli.cwd / "ports.md").write_text("# Ports\n\nThe test database listens on port 5433.\n")
    (cli.cwd / "db.md").write_bytes(HUB.encode())
    inbox = Store(cli.cwd).inbox
    inbox.stage("copy", "Ports", "The test database listens on port 5433.", session="s1", quote="it is 5433")
    inbox.stage("db", "DB", "It has a pool.", session="s1")
    inbox.stage("db/replica", "Replica", "There is one.", session="s1")
    inbox.stage("deploys", "Deploys", "None on <b>Friday</b>.", session="s2", quote="never on a Friday")
    return inbox


class Card:
    def __init__(self, page, key):
        self.it = page.get_by_role("article", name=key, exact=True)
        self.note = self.it.get_by_label("The note")

    def retype(self, old, new):
        if not self.note.is_visible():
            self.it.get_by_text("Edit", exact=True).click()
        self.note.fill(self.note.input_value().replace(old, new))

    def press(self, button, answer, role="status"):
        self.it.get_by_role("button", name=button).click()
        expect(self.it.get_by_role(role)).to_contain_text(answer)


def test_no_action_loses_typing(cli, site, page, inbox):
    page.goto(site.address)
    page.get_by_role("link", name="Review").click()
    copy, db, replica, deploys = (Card(page, key) for key in KEYS)
    expect(copy.it.locator("aside")).to_contain_text("it is 5433")
    expect(copy.it.locator("aside summary").first).to_have_text("ports.mdlikely duplicate")
    expect(deploys.it).to_contain_text("None on <b>Friday</b>.")

    copy.retype("test database", "test DB"), deploys.retype("<b>Friday</b>", "Friday"), db.retype("5432", "5433")
    db.press("Save the edit", "not kept yet")
    assert (cli.cwd / "db.md").read_bytes() == HUB.encode()
    db.retype("a pool", "two pools")
    replica.press("Keep", "Kept db/replica")
    look(page, "inbox")
    db.press("Keep", "Kept db.")
    assert (cli.cwd / "db.md").read_bytes().decode().split("\r\n\r\n") == [
        "# DB", "The port is 5433.", "It has two pools.", "Source: s1", "[Replica](db/replica)\r\n",
    ]  # fmt: skip
    deploys.press("Keep", "Kept deploys")
    assert (cli.cwd / "deploys.md").read_bytes().endswith(b"# Deploys\n\nNone on Friday.\n")

    copy.it.get_by_text("Skip", exact=True).click()
    copy.it.get_by_label("Why?").fill("we have it")
    page.keyboard.press("Enter")
    expect(copy.it.get_by_role("status")).to_contain_text("Skipped copy")
    expect(page.locator("#waiting")).to_have_text("0 proposed notes")
    assert "we have it" in cli("memory", "brief").out and not (cli.cwd / "copy.md").exists()
    copy.press("Undo", "Taken back")
    expect(copy.it.locator(".proposal")).to_contain_text("test DB")

    copy.retype("test DB", "database")
    with page.expect_event("dialog") as leaving:
        page.get_by_role("link", name="Runs").click()
    assert leaving.value.type == "beforeunload"


def test_a_keep_acts_in_place_and_can_be_taken_back(cli, site, page, inbox):
    for number in range(20):
        inbox.stage(f"fact/{number:02}", f"Fact {number}", f"Number {number}.", session="s3")
    page.goto(site.url("/memory"))
    card, below = Card(page, "fact/10"), Card(page, "fact/11")
    (keep := card.it.get_by_role("button", name="Keep")).scroll_into_view_if_needed()
    button, place, scrolled = keep.bounding_box(), below.it.bounding_box(), page.evaluate("scrollY")
    for _ in range(2):
        page.mouse.click(button["x"] + 9, button["y"] + 9)
        expect(card.it.get_by_role("status")).to_be_in_viewport()
    assert page.evaluate("scrollY") == scrolled > 1000
    assert below.it.bounding_box()["y"] == pytest.approx(place["y"], abs=1)
    card.press("Undo", "Taken back")
    assert len(inbox.keys()) == 24 and not (cli.cwd / "fact").exists()

    card.press("Keep", "Kept fact/10")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_role("article").first).to_have_accessible_name("fact/16")
    (cli.cwd / "fact/10.md").write_text("Mine now.\n")
    card.press("Undo", "has changed since it was kept", role="alert")
    assert (cli.cwd / "fact/10.md").read_text() == "Mine now.\n"


def test_a_stale_card_says_what_happened_and_writes_nothing_unseen(cli, site, page, inbox):
    page.goto(site.url("/memory"))
    copy, db, replica, deploys = (Card(page, key) for key in KEYS)
    for each in inbox.candidates("copy", "db/replica"):
        inbox.keep(each.key, digest=each.digest)
    copy.press("Keep", "copy was already kept")
    replica.retype("one", "just one")
    replica.press("Keep", "already kept, so what you typed here was not saved", role="alert")
    assert "just one" in replica.note.input_value()

    inbox.stage("deploys", "Deploys", "Nor at night.", session="s3")
    deploys.press("Keep", "changed since it was shown")
    expect(deploys.it).to_contain_text("Nor at night.")
    assert not (cli.cwd / "deploys.md").exists()

    inbox.stage("db", "DB", "[Nobody has read this](db/other)", session="s1")
    db.press("Keep", "changed since it was shown")
    db.retype("5432", "5433")
    (cli.cwd / "db.md").write_text("# DB\n\nThe port is 6000.\n")
    db.press("Keep", "Your edit is carried over")
    db.press("Keep", "Not kept")
    expect(db.it.locator(".diff").first).to_contain_text("The port is 5433.")
    assert (cli.cwd / "db.md").read_text() == "# DB\n\nThe port is 6000.\n"
