"""Mail reads as a mail program shows it, with its attachments."""

import base64
from email.message import EmailMessage

import compressed_rtf
import pytest

from chordal_schemas.errors import Unreadable
from harness.files.office import LOCKED, document, paragraph
from harness.files.ole import compound_file, outlook_message
from harness.files.pdf import SCAN, image, pdf

SUBJECT, BODY, RTF, HTML, CONTENT, NAME = 0x37, 0x1000, 0x1009, 0x1013, 0x3701, 0x3707


def message(subject="Hi", body="Hello", **how):
    made = EmailMessage()
    made["Subject"] = subject
    made.set_content(body, **how)
    return made


def test_a_message_has_its_headers_its_html_form_and_its_attachments(read):
    mail = message("Zażółć", "500450", cte="base64")
    mail["From"], scan = "Zoë <zoe@shop.test>", pdf(SCAN)
    mail.add_alternative(
        "<s>500</s>450 €<img src=cid:a>", subtype="html", charset="cp1252", cte="base64"
    )
    mail.get_payload(1).add_related(image(), "image", "png", cid="<a>")
    files = {"terms.docx": document(paragraph("Pay.")), "scan.pdf": scan, "pay.xlsx": LOCKED}
    for name, content in files.items():
        mail.add_attachment(content, "application", "octet-stream", filename=name)
    mail.add_attachment(message("Earlier", "Γεια", charset="iso-8859-7", cte="quoted-printable"))

    reading = read("a.eml", mail.as_bytes())
    assert reading.text.split("\n\n") == [
        *("From: Zoë <zoe@shop.test>\nSubject: Zażółć", "~~500~~ 450 €[Not read: picture]"),
        *('[Attachment "terms.docx"]', "Pay."),
        *('[Attachment "scan.pdf"]', "[Page 1]\n[Not read: scanned page]"),
        *('[Attachment "pay.xlsx"]', "[Not read: attachment]"),
        *('[Attachment "Earlier"]', "Subject: Earlier", "Γεια"),
    ]
    assert '(attachment "scan.pdf", page 1)' in reading.warnings[1]
    assert reading.warnings[-1].startswith(
        'Attachment "pay.xlsx": It cannot be read: it needs a pass'
    )
    assert [part.picture.content for part in reading.parts if part.picture] == [scan]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("Subject: Köln\n\nGrüße".encode(), "Subject: Köln\n\nGrüße"),
        (b"Content-Type: text/plain; charset=iso-8859-1\n\n\x805", "€5"),
        (b"Content-Type: text/plain; charset=nonsense\r\n\r\nHi\r\n", "Hi"),
        (b"To: a@b.test; c@d.test\nTo: <odd\n\nHi", "To: a@b.test; c@d.test, <odd\n\nHi"),
        (
            b"Content-Type: application/pkcs7-mime\n\nAAAA",
            "[Not read: encrypted or sealed message]",
        ),
        (
            b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
            + base64.b64encode(b"Subject: In\n\nside"),
            '[Attachment "message.eml"]\n\nSubject: In\n\nside',
        ),
    ],
)
def test_mail_that_bends_the_rules_is_read_all_the_same(read, source, shown):
    assert read("a.eml", source).text == shown


def test_an_empty_html_form_gives_way_and_a_picture_that_no_page_shows_is_attached(read):
    (mail := message(body="Due: 4250")).add_alternative(
        "<html><body> </body></html>", subtype="html"
    )
    assert read("a.eml", mail.as_bytes()).text.endswith("Due: 4250")
    (mail := message(subtype="html")).add_related(image(), "image", "png", filename="a.png")
    assert read("a.eml", mail.as_bytes()).parts[-1].picture.content == image()


def test_a_mailbox_gives_each_message(read):
    box = b"".join(b"From a@b.test Mon\n%s\n" % message(each).as_bytes() for each in "AB")
    assert read("all.mbox", box).text.count("\n\nHello") == 2


def test_an_outlook_message_has_its_people_and_its_attachments(read):
    inner = outlook_message({SUBJECT: "Earlier", BODY: "Was 500."}, header=24)
    folder = outlook_message(
        {
            SUBJECT: "Łódź",
            BODY: "Now 450.",
            0x0C1A: "Kim",
            0x5D01: "kim@shop.test",
            0x39: 134179632 * 10**9,
        },
        recipients=[{0x3001: "Lee", 0x3003: "/O=EXCHANGE", 0x0C15: 2}],
        attachments=[{NAME: "sums.csv", CONTENT: b"a,b"}, {0x3001: "Fwd", CONTENT: inner}],
    )
    assert read("a.msg", compound_file(folder)).text.split("\n\n") == [
        "From: Kim <kim@shop.test>\nCc: Lee\nDate: 2026-03-14 12:00 UTC\nSubject: Łódź",
        *("Now 450.", '[Attachment "sums.csv"]', "a,b"),
        *('[Attachment "Fwd"]', "Subject: Earlier", "Was 500."),
    ]


@pytest.mark.parametrize(
    "body",
    [
        {HTML: "<s>500</s>450 zł".encode("cp1250"), 0x3FDE: 1250},
        {RTF: compressed_rtf.compress(rb"{\rtf1\ansi\ansicpg1250 {\strike 500}450 z\'b3}")},
        {
            RTF: compressed_rtf.compress(
                rb"{\rtf1\ansi\ansicpg1250\fromhtml1 {\*\htmltag84 <s>}\htmlrtf {\b x\htmlrtf0 500"
                rb"\htmlrtf }\htmlrtf0 {\*\htmltag92 </s>}450 z\'b3}"
            )
        },
    ],
)
def test_outlooks_rich_text_is_preferred_to_its_plain_text(read, body):
    content = compound_file(outlook_message({BODY: "500450"} | body))
    assert read("a.msg", content).text == "~~500~~ 450 zł"


def nested_parts(depth):
    levels = (
        b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(depth)
    )
    return b"".join(levels) + b"\nHi"


def nested_files(depth):
    content = b"\nHi"
    for _ in range(depth):
        mail = message()
        mail.add_attachment(content, "application", "octet-stream", filename="a.eml")
        content = mail.as_bytes()
    return content


def nested_outlook(depth):
    folder = outlook_message({BODY: "Hi"}, header=24)
    for _ in range(depth):
        folder = outlook_message({BODY: "Hi"}, attachments=[{CONTENT: folder}], header=24)
    return compound_file(folder)


@pytest.mark.parametrize(
    ("make", "deep"),
    [
        (nested_parts, 5000),
        (lambda depth: b"Content-Type: message/rfc822\n\n" * depth + b"\nHi", 5000),
        (nested_files, 11),
        (nested_outlook, 11),
    ],
)
def test_mail_that_is_nested_too_deep_is_refused(read, make, deep):
    assert read("a.eml", make(4)).text.endswith("Hi")
    with pytest.raises(Unreadable, match=r"nested over \d+ deep"):
        read("a.eml", make(deep))
