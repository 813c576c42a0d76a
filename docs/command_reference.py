"""A MkDocs hook that fills the command reference from the commands' own help."""

import contextlib
import io

from icpath.cli.main import COMMANDS, run


def on_page_markdown(markdown, **_):
    if "<!-- commands -->" not in markdown:
        return markdown
    sections = []
    for name in COMMANDS:
        with contextlib.redirect_stdout(io.StringIO()) as text:
            run([name, "--help"])
        sections.append(f"## {name}\n\n```text\n{text.getvalue()}```")
    return markdown.replace("<!-- commands -->", "\n\n".join(sections))
