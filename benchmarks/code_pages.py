"""How often text in another code page is doubted, and how often Western European text is.

The words are the translations of country names and of GTK's menus, which Debian's iso-codes and
libgtk2.0-common put in /usr/share/locale. Run: python benchmarks/code_pages.py
"""

import gettext
import random
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from popbench.errors import PopbenchError
from popbench.io.tables import read_text

CODE_PAGES = dict.fromkeys(["de", "fr", "es", "pt", "sv", "it", "da", "fi", "nl", "ca"], "cp1252")
CODE_PAGES |= {"ru": "cp1251", "pl": "cp1250", "cs": "cp1250", "el": "cp1253", "tr": "cp1254"}
CODE_PAGES |= {"ja": "cp932", "zh_CN": "gbk", "ko": "cp949"}


def words_of(language: str) -> list[bytes]:
    words = []
    for domain in ("iso_3166-1", "gtk20"):
        for word in gettext.translation(domain, "/usr/share/locale", [language])._catalog.values():
            if not word.isascii() and len(word) < 30 and "\n" not in word:
                with suppress(UnicodeError):
                    words.append(word.encode(CODE_PAGES[language]))
    return words


def main(path: Path) -> None:
    rng, files, doubted = random.Random(0), Counter(), Counter()
    for language, code_page in CODE_PAGES.items():
        words = words_of(language)
        for distinct in (1, 3, 10, 30) * 15:
            labels = rng.sample(words, distinct)
            data = b"".join(b"%s,%d\n" % (rng.choice(labels), rng.randrange(90)) for _ in range(60))
            is_western = data.decode(code_page) == data.decode("cp1252", "replace")
            files[case := ("Western" if is_western else "other", distinct)] += 1
            path.write_bytes(data)
            try:
                read_text(path)
            except PopbenchError:
                doubted[case] += 1
    for case in sorted(files):
        print(f"{case[0]}, {case[1]} distinct labels: {doubted[case]} of {files[case]} doubted")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "labels.csv"))
