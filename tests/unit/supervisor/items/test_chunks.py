import random

from chordal_cluster.extraction.reading import Part, Reading
from chordal_supervisor.items import chunks


def test_every_word_is_in_one_chunk_and_on_the_lines_that_it_names():
    chance = random.Random(1)
    gaps = [" "] * 200 + [". ", "\n", "\n\n", "\n\n## Title\n\n"]
    for _ in range(40):
        used = chance.sample(gaps, 40)
        text = "".join(f"w{n}{chance.choice(used)}" for n in range(chance.randrange(1, 6000)))
        found = list(chunks.of(Reading([Part(text)], kind="text")))
        assert [word for _, each in found for word in each.split()] == text.split()
        for where, each in found:
            first, _, last = where.split()[1].partition("-")
            assert each in "\n".join(text.split("\n")[int(first) - 1 : int(last or first)])
            assert len(each) <= chunks.SIZE


def test_a_chunk_starts_at_a_heading_with_the_one_above_it():
    body = "A sentence of some length.\n\n" * 200
    text = f"# One\n\n{body}# Two\n\n## Its part\n\n{body}"
    assert [each[:5] for _, each in chunks.of(Reading([Part(text)]))] == ["# One", "# Two"]
