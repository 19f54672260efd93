"""The invoices example on its schedule. Its other tests are beside it."""

import json
import shutil

from harness.paths import ROOT
from harness.waiting import until

EXAMPLE = ROOT / "examples" / "invoices"
INVOICE = {"supplier": "Alder", "number": "1", "date": "2026-03-14", "currency": "EUR"}


def test_a_scheduled_run_books_a_large_invoice_once_it_is_approved(cluster, model, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "invoices")
    team = folder / "team.yaml"
    team.write_text(team.read_text().replace("0 2 * * *", "*/2 * * * * *"))
    (folder / "books/inbox").mkdir(parents=True)
    (folder / "books/inbox/large.txt").write_text("Total: 9000")
    sums = {"lines": [9000], "net": 9000, "tax": 0, "total": 9000}
    model.worker = lambda asked: json.dumps(INVOICE | sums)
    cluster.use(folder).start()

    request = until(cluster.client.inbox)[0]
    cluster.client.approve(request.id)
    job = cluster.wait(request.job)
    assert (job.schedule, job.answer) == ("nightly", "Booked 1 of 1 invoices in ledger.csv.")
