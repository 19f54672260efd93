from chordal_cluster.repository.commit_writer import USER, CommitWriter, identity
from chordal_cluster.workspace import git
from chordal_cluster.workspace.blob_cache import BlobCache
from chordal_cluster.workspace.tree import PLAIN, File


def test_edits_of_the_same_size_in_the_same_second_are_all_committed(tmp_path):
    cache, repository = BlobCache(tmp_path), git.create(tmp_path / "git")
    writer = CommitWriter(repository, cache, tmp_path, None)
    signed = identity("AUTHOR", *USER) | identity("COMMITTER", *USER)
    for number in range(30):
        writer.write({"a": (None, File(PLAIN, cache.put(b"%02d" % number)))}, "Edit", signed)
        assert repository.text("show", f"{writer.head}:a") == f"{number:02}"
