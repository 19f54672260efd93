import pytest

from chordal_worker_pool.kinds.agent import give_up


@pytest.mark.parametrize(
    ("text", "is_apology"),
    [
        ("I could not read this file", True),
        ("I could not read tickets.csv.", True),
        ("Unable to read this file.", True),
        ("I'm sorry, but I can't open the attached PDF because it is locked.", True),
        ("The file could not be read: it is empty.", True),
        ("I could not find any bugs in this file.", False),
        ("I could not read this page, but the other nine say that the total is 40.", False),
        ("I can't open the PDF file attached to my invoice email. Please resend it.", False),
        ("I could not read this file.\n\nFrom its name, the supplier is Acme.", False),
    ],
)
def test_only_a_reply_that_is_all_apology_counts_as_giving_up(text, is_apology):
    assert bool(give_up.APOLOGY.fullmatch(text)) == is_apology
