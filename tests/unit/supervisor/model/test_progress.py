from chordal_schemas.errors import Remedy
from chordal_schemas.journal import Note
from chordal_supervisor.model.progress import Progress
from harness.model import delegate, subtask
from harness.stored import history, reply

PLAN = reply(delegate(subtask("a", "clerk", "The same.")))
REVIEW = Note(attempt=1, reason="review", text="", chord="c")
REFUSAL = Note(attempt=1, reason="refusal", text="")


def progress(*journal, attempt=1, **job):
    return Progress(history(**job).job, journal, attempt)


def test_the_same_plan_is_stopped_after_three_rounds_whatever_its_ids():
    again = reply(delegate(subtask("z", "clerk", "The same.")))
    assert progress(*[PLAN, REVIEW] * 2).before_round(again) is None
    assert "repeated the same plan" in progress(*[PLAN, REVIEW] * 3).before_round(again).error


def test_the_third_bad_reply_in_a_row_fails_the_job():
    assert (
        progress(PLAN, REFUSAL, PLAN, REVIEW, PLAN, REFUSAL, PLAN).after_bad_reply(PLAN, "") is None
    )
    assert progress(PLAN, REFUSAL, PLAN, REFUSAL, PLAN).after_bad_reply(PLAN, "").error


def test_a_limit_names_a_higher_one_and_a_resume_counts_afresh():
    assert progress(rounds=10).before_round(PLAN).remedy == Remedy("resume", "j", {"rounds": 20})
    assert progress(PLAN, REFUSAL, steps=1).before_call().remedy.limits == {"steps": 2}
    assert progress(PLAN, REFUSAL, steps=1, attempt=2).before_call() is None
