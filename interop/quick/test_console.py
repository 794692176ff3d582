"""The console in a real browser."""

import csv
import io
import os
import re
import subprocess

import pytest
import urllib3

from harness.server import Server
from support.athena import ENDLESS_QUERY, QUERY, Sql
from support.browser import ConsoleSession, chromium
from support.callers import Caller
from support.crawlers import CRAWL
from support.files import write
from support.glue import make_table
from support.iam import service_role
from support.sample_catalog import populate_everything

MARKUP = "\"'></textarea></title><img src=x onerror=alert(1)><script>alert(2)</script>"
IN_NAMES = "<img src=x onerror=alert(3)>\"'&amp;"


@pytest.fixture(scope="module")
def browser():
    with chromium() as own:
        yield own


@pytest.fixture(scope="module")
def populated(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("console")) as server:
        root = Caller(server)
        yield root, *populate_everything(root, MARKUP, IN_NAMES)


@pytest.fixture
def console(browser, populated):
    with ConsoleSession(browser, populated[0].server.url) as own:
        yield own.sign_in(populated[0])


def test_from_signing_in_to_a_query_as_a_restricted_role(browser, new_store, tmp_path):
    for day, rows in [(1, "1,ann,4111,DE\n2,bo,4222,US\n"), (2, "3,cy,4333,DE\n")]:
        write(tmp_path / f"lake/orders/day={day}/a.csv", f"id,who,card,country\n{rows}")
    with (
        Server(tmp_path, "--lake", str(tmp_path / "lake"), store=new_store()) as server,
        ConsoleSession(browser, server.url) as me,
    ):
        root = Caller(server)
        root.govern()
        root.role("analyst", QUERY, {**CRAWL, "Action": "s3:*"})
        service_role(root, "crawler", CRAWL)
        me.open("/crawlers")
        me.submit("Sign in", key=root.key[0], secret="wrong")
        assert me.error_at("secret") == ("That is not the secret of an access key of this server.", "")
        me.submit("Sign in", secret=root.key[1])
        me.expect_text("No crawler yet")

        me.follow("Catalog")
        me.submit("Create", name="x" * 256, description="Our\nshop")
        assert "255" in me.error_at("name")[0] and me.page.locator("textarea").input_value() == "Our\nshop"
        me.submit("Create", name="Sales")
        me.expect_text("The database was created.", "No table that you can see")
        me.follow("Grant")
        me.submit("Grant", principal="role/crawler", permissions=["ALL"])

        me.open("/new-crawler")
        me.submit("Preview", path=str(tmp_path / "lake/orders"), database="sales")
        me.expect_text("would be created", "card bigint")
        assert root.glue.get_tables(DatabaseName="sales")["TableList"] == []
        me.submit("Create the crawler", name="nightly", role="crawler", schedule="daily")
        assert me.error_at("schedule")[1] == "daily"
        me.submit("Create the crawler", schedule="")
        me.submit("Run")
        me.expect_text("1 table added, 2 partitions added")

        me.follow("orders")
        assert [row[1] for row in me.rows()] == ["bigint", "string", "bigint", "string", "string"]
        me.submit("Save", description="One row for each order")
        me.follow("Edit the comment of card")
        me.page.fill("[name=comment]", "Sixteen digits")
        me.page.keyboard.press("Enter")
        me.expect_text("The comment was saved.", "Sixteen digits", "One row for each order")
        me.follow("Versions")
        me.expect_text("card bigint  -- Sixteen digits", "description")
        me.follow("Partitions")
        assert me.page.locator(".chart rect").count() == 2
        me.submit("Filter", filter="month = 1")
        assert "month" in me.error_at("filter")[0] and me.error_at("filter")[1] == "month = 1"
        me.submit("Filter", filter="day = '2'")
        assert [row[0] for row in me.rows()] == ["2"]
        me.page.keyboard.press("/")
        me.page.keyboard.type("sixteen\n")
        me.expect_text("sales.orders", "card")

        me.open("/filters")
        me.submit("Create", name="german", db="sales", table="orders", rows="country = ", columns="card")
        assert me.error_at("rows")[1] == "country = "
        me.submit("Create", rows="country = 'DE'")
        me.follow("Grant")
        me.submit("Grant", principal="analyst")
        assert me.error_at("principal")[1] == "analyst"
        me.submit("Grant", principal="role/analyst")
        me.expect_text("through the filter german")
        me.open("/table", db="sales", table="orders", tab="access", who="role/analyst")
        me.expect_text("some rows or columns", "WHERE", "'DE'")

        me.open("/role")
        me.submit("Switch", role="analyst")
        assert "role/analyst" in me.page.locator(".who").inner_text()
        me.follow("SQL")
        me.submit("Run", text="SELECT * FROM orders ORDER BY id", database="sales")
        me.expect_text("Download CSV")
        assert me.rows() == [["1", "ann", "DE", "1"], ["3", "cy", "DE", "2"]]
        me.submit("Run", text="SELECT card FROM orders")
        me.expect_text("COLUMN_NOT_FOUND")
        for tab in (
            "schema",
            "storage",
            "partitions",
            "versions",
            "statistics",
            "sample",
            "access",
            "lineage",
            "history",
            "doctor",
        ):
            assert me.open("/table", db="sales", table="orders", tab=tab) == 200
            assert not re.search(r"card\b(?! )|4111|Sixteen|\bbo\b", me.main.inner_text()), tab
        me.submit("Save", description="Mine now")
        me.expect_text("Insufficient Lake Formation permission")

        me.open("/role")
        me.submit("Switch back")
        me.open("/permissions", of="role/analyst")
        me.submit("Revoke")
        me.expect_text("The permissions were revoked.", "There is no grant here")
        me.open("/audit", who="analyst", show="Errors")
        me.expect_text("UpdateTable", "AccessDenied")
        me.open("/role")
        me.submit("Sign out")
        me.open("")
        assert "/sign-in" in me.page.url


def test_markup_stays_text_on_every_page(console, populated):
    without_users_text = {
        "search",
        "statistics",
        "lineage",
        "tags",
        "shares",
        "role",
        "sign-in",
        "new-crawler",
        "grants",
    }
    for name, (path, query) in populated[1].items():
        assert console.open(path, **query) == (404 if name == "missing" else 200), name
        assert console.page.locator("img[src=x], script:not([src]), [onerror]").count() == 0, name
        assert name in without_users_text or "<img src=x" in console.main.text_content(), name
        assert console.main.locator(".notice:not(.bad)").count() == 0, (name, console.main.inner_text())
    for path, button, fields in [
        ("", "Create", {"name": "shop", "description": MARKUP, "location": MARKUP}),
        ("/tags", "Save", {"key": MARKUP, "values": MARKUP}),
        ("/sql", "Run", {"text": MARKUP, "database": MARKUP}),
        ("/role", "Switch", {"role": MARKUP, "external": MARKUP}),
        ("/audit", "Filter", {"since": MARKUP, "who": MARKUP}),
        ("/permissions", "Grant", {"principal": MARKUP, "db": MARKUP, "table": MARKUP, "permissions": ["SELECT"]}),
    ]:
        console.open(path)
        console.submit(button, **fields)
        assert console.page.locator("[aria-invalid]").count() == 1, path
        assert console.page.locator("img[src=x], script:not([src]), [onerror]").count() == 0, path
        kept = console.page.locator("form").filter(has=console.page.locator("[aria-invalid]"))
        assert all(kept.locator(f"[name={name}]").input_value() == MARKUP for name in fields if fields[name] == MARKUP)


def test_each_page_says_what_it_is_for_and_fits_a_phone(console, populated):
    wanted = {
        "schema": ["array<struct>", "number", "partition key", "domain=sales"],
        "versions": ["age int", "age bigint"],
        "statistics": ["id", "9"],
        "sample": ["=1+1", "null"],
        "lineage": ["shop.orders", "shop.plain", "shop.public", "n ← id"],
        "history": ["UpdateTable", "BatchCreatePartition"],
        "doctor": ["problem"],
        "search": ["Tagged domain=sales", "shop.customers"],
        "view-public": ["ATHENA", "SPARK", "role/definer", "shop.people", "success"],
        "view-broken": ["failed", "absent"],
        "view-plain": ["FROM orders"],
        "schema-diff": ["Version 2, against version 1", "coupon"],
        "schema-failure": ["failure", "total", "default"],
        "shares": [populated[2].account],
    }
    console.page.set_viewport_size({"width": 380, "height": 800})
    for name, (path, query) in populated[1].items():
        console.open(path, **query)
        console.expect_text(*wanted.get(name, []))
        assert console.page.evaluate("document.documentElement.scrollWidth") <= 380, name
        assert console.page.locator("input:visible, select, textarea").evaluate_all(
            "all => all.every(it => it.labels.length || it.ariaLabel)"
        )


@pytest.mark.parametrize("name", ["people", "orders", "plain", "public"])
def test_a_description_changes_nothing_else(console, populated, name):
    def kept():
        table = populated[0].glue.get_table(DatabaseName="shop", Name=name)["Table"]
        return {**table, **dict.fromkeys(["Description", "UpdateTime", "VersionId"])}

    before = kept()
    console.open("/table", db="shop", table=name)
    console.submit("Save", description="Described")
    console.expect_text("The description was saved.", "Described")
    assert kept() == before


def test_a_mistake_shows_beside_its_field(console):
    table, grant = {"db": "shop", "table": "people"}, {"principal": "role/analyst"}
    for path, button, fields, wrong in [
        ("/filters", "Create", {"name": "f", **table, "keep": "Only these"}, "columns"),
        ("/filters", "Create", {"name": "f", **table, "rows": "id = 1", "columns": "arrow"}, "columns"),
        ("/filters", "Create", {"name": "f", **table, "rows": "absent = 1", "columns": "id"}, "rows"),
        ("/filters", "Create", {"name": "f" * 300, **table, "rows": "id = 1"}, "name"),
        ("/permissions", "Grant", {**grant, **table, "table": "absent", "permissions": ["SELECT"]}, "table"),
        ("/permissions", "Grant", {**grant, "on": "All but some columns", **table, "columns": ","}, "columns"),
    ]:
        console.open(path)
        console.submit(button, **fields)
        assert console.page.locator("[aria-invalid]").get_attribute("name") == wrong, console.main.locator(
            "[role=alert]"
        ).inner_text()


def test_tags_and_invitations(console, populated):
    partner = populated[2]
    console.open("/tags")
    console.submit("Save", key="tier", values="gold")
    console.submit("Save", key="tier", values="silver, bronze")
    console.submit("Add the tag", tag="tier=tin", db="shop", table="orders")
    assert console.error_at("tag")[1] == "tier=tin"
    console.submit("Add the tag", tag="tier=silver")
    console.follow("tier=silver")
    console.expect_text("shop.orders")
    console.open("/tags")
    console.submit("Add the tag", tag="tier=gold", db=f"raw{IN_NAMES}")
    console.follow("tier=gold")
    console.expect_text("Databases")
    console.open("/role")
    console.submit("Switch", role=partner.arn)
    console.open("/shares")
    console.submit("Accept")
    console.follow("Catalog")
    console.follow("shop")
    console.follow("people")
    console.follow("Sample")
    console.expect_text("from 000000000000", "Make one first")
    partner.athena.create_data_catalog(Name="theirs", Type="GLUE", Parameters={"catalog-id": populated[0].account})
    console.page.reload()
    console.expect_text("ann")


def test_a_query_is_cancelled_paged_and_downloaded(console):
    console.open("/sql")
    console.submit("Run", text="DESCRIBE shop.people")
    console.expect_text("Download CSV")
    assert console.rows()[0] == ["id", "int", ""]
    console.submit("Run", text=ENDLESS_QUERY)
    console.submit("Cancel")
    console.expect_text("Result cancelled")
    cells = "'=1+1' a, ' @SUM(A1)' b, '-x' c, 'say \"ä\",' || chr(10) d, CAST(NULL AS int) e"
    console.page.fill("textarea", f'SELECT -n AS "+n", {cells} FROM UNNEST(sequence(1, 2500)) u(n) ORDER BY n')
    with console.page.expect_navigation():
        console.page.keyboard.press("Control+Enter")
    console.expect_text("Download CSV")
    console.follow("Next page")
    assert console.main.locator("tbody td").first.inner_text() == "-101"
    with console.page.expect_download() as download:
        console.page.get_by_text("Download CSV").click()
    header, *rows = csv.reader(io.StringIO(download.value.path().read_bytes().decode("utf-8-sig"), newline=""))
    assert header == ["'+n", *"abcde"]
    assert rows == [[str(-n), "'=1+1", "' @SUM(A1)", "'-x", 'say "ä",\n', ""] for n in range(1, 2501)]


def test_a_session_is_guarded(browser, root):
    url, user = f"{root.server.url}/console", root.user("ann", QUERY)
    make_table(
        root.glue,
        root.glue.create_database(DatabaseInput={"Name": "db"}) and "db",
        [[str(n)] for n in range(150)],
        day="int",
    )
    with ConsoleSession(browser, root.server.url, java_script_enabled=False) as me:
        me.open("/sign-in", next="//example.invalid/console")
        me.page.fill("[name=key]", user.key[0])
        me.page.fill("[name=secret]", user.key[1])
        me.page.keyboard.press("Enter")
        me.page.wait_for_url(url)
        me.open("/table", db="db", table="t", tab="partitions")
        me.follow("Next page")
        assert me.main.locator("tbody tr").count() == 50
        (cookie,), token = me.context.cookies(), me.page.locator("[name=token]").first.get_attribute("value")
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax") and user.key[1] not in cookie["value"]

    def create(value=cookie["value"], token=token, **headers):
        fields = {"form": "create-database", "name": "made", "token": token}
        headers["Cookie"] = f"{cookie['name']}={value}"
        reply = urllib3.PoolManager().request(
            "POST", url, fields=fields, headers=headers, encode_multipart=False, redirect=False
        )
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
        return reply.status, reply.headers.get("Location", "").partition("?")[0]

    for forged in (
        {"token": ""},
        {"token": "guessed"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert create(**forged) == (403, "")
    assert create(cookie["value"][:-6] + "AAAAAA") == (303, "/console/sign-in")
    assert create() == (303, "/console/database")
    root.iam.delete_access_key(UserName="ann", AccessKeyId=user.key[0])
    assert create() == (303, "/console/sign-in")
    assert user.key[1] not in root.server.log.read_text() + root.command("audit", "--json").stdout


def test_the_demos_link_works_once(browser):
    command = [os.environ["LAKEBINDER_BINARY"], "demo", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as demo:
        try:
            link = next(line.strip() for line in demo.stdout if "ticket=" in line)
            for text in ("cleansed", "has been used"):
                with ConsoleSession(browser, link.partition("/console")[0]) as me:
                    me.page.goto(link)
                    me.expect_text(text)
        finally:
            demo.terminate()


def test_a_links_description_erases_nothing_of_its_target(console, populated):
    root, target = populated[0], {"Name": "linked", "LocationUri": "s3://lake/linked", "Parameters": {"team": "sales"}}
    root.glue.create_database(DatabaseInput=target)
    link = {"CatalogId": root.account, "DatabaseName": "linked"}
    root.glue.create_database(DatabaseInput={"Name": "its_link", "TargetDatabase": link})
    console.open("/database", db="its_link")
    console.submit("Save", description="Orders")
    console.expect_text("Orders")
    assert root.glue.get_database(Name="linked")["Database"].items() >= target.items()


def test_a_double_click_on_run_is_one_query(console, populated):
    sql = Sql(populated[0], database="shop")
    sql("CREATE TABLE clicked AS SELECT 1 AS id")
    console.open("/sql")
    console.page.locator("[name='text']").fill("INSERT INTO shop.clicked VALUES 2")
    twice = """form => Promise.all([1, 2].map(() =>
        fetch(form.getAttribute('action') ?? '', {method: 'POST', body: new URLSearchParams(new FormData(form))})
        .then(reply => reply.url)))"""
    first, second = console.page.locator("form.editor").evaluate(twice)
    console.page.goto(first)
    console.expect_text("Rows written: 1")
    console.submit("Run")
    console.expect_text("Rows written: 1")
    assert first == second and sql.lines("SELECT * FROM clicked") == list("122")
