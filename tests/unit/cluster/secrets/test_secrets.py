"""Which values are secrets, and in which spellings they are found."""

import base64
import html

import pydantic
import pytest

from chordal_cluster import secrets
from chordal_cluster.secrets import detection, in_files, known_secrets
from chordal_schemas.text import excerpt

VALUE = "Zq81kd02nfL9xw7Tm4"
LONG = "tok_" + "Zq81kd02nfL9" * 3 + "w7Tm4Rr5" * 4


@pytest.mark.parametrize(
    "name",
    [
        *(
            "STRIPE_SECRET_KEY",
            "GITHUB_TOKEN",
            "DB_PASSWORD",
            "PGPASSWORD",
            "MYSQL_PWD",
            "SMTP_PASS",
        ),
        *("AWS_SECRET_ACCESS_KEY", "SECRET_KEY_BASE", "STRIPE_KEY", "MAIL_APIKEY", "api_token"),
        *("SLACK_TOKEN_PROD", "SHOP_TOKEN2", "AZURE_PAT", "SHOP_CREDENTIALS", "SSH_PASSPHRASE"),
    ],
)
def test_a_variable_is_a_secret_by_any_word_of_its_name(name):
    assert detection.in_variable(name, VALUE) == [VALUE]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JIRA_PROJECT_KEY", "CHECKOUT2"),
        ("PWD", "/no/such/folder-1"),
        ("OLDPWD", "/no/such/folder-1"),
        ("MAX_TOKENS", "100000000"),
        ("TOKENIZERS_PARALLELISM", "false-0123456789"),
        ("KEYBOARD_LAYOUT", "de-latin1-nodeadkeys"),
        ("GIT_AUTHOR_EMAIL", "dev-17@shop.example"),
        ("SECRET_NAME", "prod-db-credentials-1"),
        ("TOKEN_URL", "https://login.example/oauth2/token"),
        ("STRIPE_PUBLISHABLE_KEY", f"pk_live_{VALUE}"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
        ("BYPASS_HOSTS", "intranet-1.example"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("DATABASE_URL", "postgres://warehouse:warehouse@db/shop"),
        ("SHOP_URL", "https://shop.example:8443/a@b?page=12345678"),
        ("COMMIT", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
    ],
)
def test_a_setting_that_is_only_named_like_a_secret_is_none(name, value):
    assert detection.in_variable(name, value) == []


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DATABASE_URL", "postgres://app:swordfish@db/shop", "swordfish"),
        ("BROKER", "amqps://app:p%40ss%2Fword9@mq:5671", "p@ss/word9"),
        ("CACHE", "redis://:p@ssword9@cache/0", "p@ssword9"),
        ("DATABASE_URL", "mysql://app:abc@db/shop", "//app:abc@"),
        ("FEED", f"https://feed.example/v1?page=2&api_key={VALUE}", VALUE),
        ("BLOBS", f"AccountName=shop;AccountKey={VALUE}==;Suffix=net", f"{VALUE}=="),
        ("WAREHOUSE", f"host=db user=app password={VALUE}", VALUE),
        ("SLACK_WEBHOOK_URL", f"https://hooks.example/services/T1/B2/{VALUE}ab", f"{VALUE}ab"),
        ("DATABASE_URL", "postgres://app:Zq8b/slash+pw@db/shop", "Zq8b/slash+pw"),
        ("DATABASE_URL", "postgres://app@srv:Zq8gazurepw@srv.example/db", "Zq8gazurepw"),
        ("BROKER", "amqp://app:Zq8l#hash?x@mq/", "Zq8l#hash?x"),
        ("REMOTE", f"https://ghp_{VALUE}@git.example/a/b.git", f"ghp_{VALUE}"),
        ("REMOTE", f"https://ghp_{VALUE}:x-oauth-basic@git.example/a.git", f"ghp_{VALUE}"),
        ("WAREHOUSE", "host=db password=Zqeightletters", "Zqeightletters"),
        ("WAREHOUSE", "host=db user=app password='Zq8e two words'", "Zq8e two words"),
        ("WAREHOUSE", "Server=db;Pwd={Zq8;braces};Uid=app", "Zq8;braces"),
        ("WAREHOUSE", "app:Zq8cgomysql@tcp(db:3306)/shop", "Zq8cgomysql"),
        ("WAREHOUSE", "jdbc:oracle:thin:app/Zq8doracle1@db:1521/x", "Zq8doracle1"),
        ("ACCOUNT", f'{{"type": "service", "private_key": "A\\n{VALUE}"}}', f"A\n{VALUE}"),
        ("DB_PW", VALUE, VALUE),
        ("SENTRY_DSN", f"https://{VALUE}ab@errors.example/7", f"{VALUE}ab"),
    ],
)
def test_a_secret_in_an_address_is_found_under_any_name(name, value, secret):
    assert secret in detection.in_variable(name, value)


def test_a_context_is_shown_without_its_secrets():
    named = ["token", "shop_token", "accessToken", "DB_PASSWORD", "api_key", "x-api-key"]
    named += ["client_secret", "stripe_secret_key"]
    hidden = {name: f"value-of-{number}" for number, name in enumerate(named)}
    kept = {"customer": "customer-17", "pin_token": "1234567", "max_tokens": "12345678"}
    kept |= {"key": "order-12345", "token_count": "12345678", "expiry_token": 123456789}
    nested = {"secrets": {"shop": ["first-of-two", {"any": "second-of-two"}]}}
    nested |= {"accounts": [{"password": "in-a-list", "name": "main-account"}]}
    nested |= {"note": "It is value-of-0.", "db": "postgres://app:swordfish@db/shop"}
    assert known_secrets.shown_context(hidden | kept | nested) == {
        **dict.fromkeys(named, "[hidden]"),
        **kept,
        "secrets": {"shop": ["[hidden]", {"any": "[hidden]"}]},
        "accounts": [{"password": "[hidden]", "name": "main-account"}],
        "note": "It is [hidden].",
        "db": "postgres://app:[hidden]@db/shop",
    }


@pytest.fixture
def in_job():
    with known_secrets.of_work({"token": LONG}, lambda _: False):
        yield


@pytest.mark.parametrize("user", ["", "a", "ab"])
def test_a_secret_is_found_in_a_basic_login(in_job, user):
    login = base64.b64encode(f"{user}:{LONG}".encode()).decode()
    assert len(secrets.hide(login).replace("[hidden]", "")) <= 8


def test_the_ends_that_an_error_keeps_of_a_long_secret_are_hidden(in_job):
    with pytest.raises(pydantic.ValidationError) as raised:
        pydantic.TypeAdapter(int).validate_python(LONG)
    for text in (str(raised.value), excerpt(f"Got {LONG}.", 60)):
        assert LONG not in text and "Zq81" in text and "Tm4R" in text
        for hidden in (secrets.hide_in_error(text), secrets.hide_in_log(text)):
            assert "Zq81" not in hidden and "Tm4R" not in hidden


def test_a_user_who_gives_the_start_of_a_secret_is_not_shown_the_rest(in_job):
    known_secrets.spare(lambda: f"Is it {LONG[:20]}…?")
    assert secrets.hide_in_error(f"Bad: {LONG}") == "Bad: [hidden]"


def test_a_jobs_secrets_are_hidden_in_no_other_jobs_text():
    with known_secrets.of_work({"token": "shipment"}, lambda _: False):
        with known_secrets.of_work({}, lambda _: False):
            assert secrets.hide("One shipment.") == "One shipment."
            assert secrets.hide_in_log("One shipment.") == "One [hidden]."
        assert secrets.hide("One shipment.") == "One [hidden]."
    assert secrets.hide_in_log("One shipment.") == "One shipment."


@pytest.mark.parametrize(
    ("name", "value", "is_doubtful"),
    [
        ("DYNAMO_PARTITION_KEY", "customer_account_id", True),
        ("S3_KEY", "reports/2026/q3-sales.csv", True),
        ("PASSWORD_POLICY", "standard", True),
        ("AUTH_REALM", "shop.example", True),
        ("SECRET_MANAGER_PROJECT", "acme-production", True),
        ("RESET_PASSWORD_SUBJECT", "Reset your password", True),
        ("POSTGRES_PASSWORD", "invoices", True),
        ("POSTGRES_PASSWORD", "correct-horse-battery", False),
        ("STRIPE_SECRET_KEY", "sk_live_all_in_letters", False),
        ("AWS_SECRET_ACCESS_KEY", "only/plain/words/here", False),
        ("DB_PASSWORD_REPLICA", "hunter2-again", False),
        ("STRIPE_KEY", VALUE, False),
    ],
)
def test_what_could_be_honest_data_is_hidden_only_in_errors_and_logs(name, value, is_doubtful):
    assert detection.in_variable(name, value) == [value]
    assert detection.is_doubtful(name, value, value) == is_doubtful


def test_a_secret_is_found_in_an_html_page():
    with known_secrets.of_work({"password": "Zq82&<pa'ss>"}, lambda _: False):
        assert secrets.hide(html.escape("Zq82&<pa'ss>")) == "[hidden]"
        assert secrets.hide("Zq82&#38;&lt;pa&#039;ss&gt;") == "[hidden]"


@pytest.mark.parametrize(
    ("old", "written", "stored"),
    [
        ("a = ONE\nn = 1", "n = 5\n  a: [hidden] # x", "n = 5\n  a: ONE # x"),
        ("a=ONE b=TWO", "b=[hidden] a=[hidden]", "b=TWO a=ONE"),
        ("k=ONE k=TWO", "k=[hidden] k=[hidden]", "k=ONE k=TWO"),
        ("a=ONE b=TWO", "renamed=[hidden] b=[hidden]", "renamed=ONE b=TWO"),
        ("p [hidden] a=ONE", "p [hidden] a=[hidden] q [hidden]", "p [hidden] a=ONE q [hidden]"),
        ("a=ONE", "a=ONE p [hidden]", "a=ONE p [hidden]"),
        ("a=ONE", "a=ONE b=TWO", "a=ONE b=[hidden]"),
        ("", "\0 a=ONE", "\0 a=ONE"),
    ],
)
def test_a_written_file_neither_loses_a_secret_nor_gains_one(old, written, stored):
    def spelt(text):
        return text.replace("ONE", VALUE).replace("TWO", "second-7Tm4").encode()

    with known_secrets.of_work({"secrets": [VALUE, "second-7Tm4"]}, lambda _: False):
        assert in_files.hide_in_file(spelt(written), lambda: spelt(old)) == spelt(stored)
