"""A workspace as a tree with counts, in a bounded number of lines."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection

from chordal_schemas.text import clip, counted, valid_text

FILES_OF_A_FOLDER = 12
FOLDERS_OF_A_FOLDER = 40


def of(paths: Collection[str], about: str, most_lines: int = 150) -> str:
    """Opens the folders that `about` names first, then the others from the top down."""
    if len(paths) <= most_lines // 2:
        return "\n".join(clip(valid_text(path), 200) for path in sorted(paths)) or "No files."
    files, folders = defaultdict[str, list[str]](list), defaultdict[str, set[str]](set)
    totals = Counter[str]()
    for path in sorted(paths):
        folder = posixpath.dirname(path)
        files[folder].append(path)
        while folder:
            totals[folder] += 1
            folders[posixpath.dirname(folder)].add(folder)
            folder = posixpath.dirname(folder)
    about = about[:20_000]

    def is_named(path: str) -> bool:
        return len(name := posixpath.basename(path)) > 2 and name in about

    def first(names: Collection[str], most: int) -> list[str]:
        return sorted(sorted(names, key=lambda name: (not is_named(name), name))[:most])

    def lines_of(folder: str, opened: Collection[str], indent: str) -> list[str]:
        lines = []
        for inner in first(folders[folder], FOLDERS_OF_A_FOLDER):
            lines.append(f"{indent}{inner}/ ({counted(totals[inner], 'file')})")
            lines += lines_of(inner, opened, indent + "  ") if inner in opened else []
        if (more := len(folders[folder]) - FOLDERS_OF_A_FOLDER) > 0:
            lines.append(f"{indent}and {counted(more, 'more folder')}")
        shown = first(files[folder], FILES_OF_A_FOLDER * (1 if folder else 2))
        lines += [indent + path for path in shown]
        if rest := set(files[folder]) - set(shown):
            kinds = Counter(posixpath.splitext(path)[1] or "other" for path in sorted(rest))
            most = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(3))
            lines.append(f"{indent}and {counted(len(rest), 'more file')}: {most}")
        return lines

    opened, room = set(), most_lines - len(lines_of("", (), ""))
    waiting = first(folders[""], FOLDERS_OF_A_FOLDER)
    while waiting and room > 0:
        waiting.remove(folder := min(waiting, key=lambda f: (not is_named(f), f.count("/"))))
        if (size := len(lines_of(folder, (), ""))) <= room:
            opened.add(folder)
            room -= size
            waiting += first(folders[folder], FOLDERS_OF_A_FOLDER)
    return "\n".join(valid_text(line[:200]) for line in lines_of("", opened, ""))
