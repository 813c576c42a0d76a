"""A tab of the workbench in a browser, and the same edits in Python."""

from shell import shell_words

from icpath import refit


class Tab:
    """Each action waits until the page has been redrawn."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_function("() => document.body.getAttribute('aria-busy') === 'false'")

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def type(self, label, text):
        self.field(label).fill(str(text))
        self.press("Enter")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def use(self, name):
        """A button, by keyboard."""
        self.page.get_by_role("button", name=name, exact=True).press("Enter")
        self.settle()

    def reach(self, name, key="Tab"):
        """Move the focus to a control, by that key alone."""
        for _ in range(30):
            self.page.keyboard.press(key)
            if self.page.evaluate("() => document.activeElement.ariaLabel ?? document.activeElement.innerText") == name:
                return self.page.keyboard
        raise AssertionError(f"{name} cannot be reached.")

    def column(self, text):
        self.page.locator("#columns").get_by_title(text, exact=True).press("Enter")
        self.settle()

    def value(self, label):
        return self.field(label).input_value()

    def come_back(self):
        """A headless browser gives every tab the focus at once, so the event is sent by hand."""
        self.page.bring_to_front()
        with self.page.expect_response("**/api/state"):
            self.page.evaluate("() => dispatchEvent(new FocusEvent('focus'))")

    def resize(self, width):
        self.page.evaluate("() => { window.drawn = document.querySelector('#view > *'); }")
        self.page.set_viewport_size({"width": width, "height": 768})
        self.page.wait_for_function("() => !window.drawn.isConnected")
        self.settle()

    def drop(self, name):
        self.column(name)
        self.use("Drop")

    def steps(self):
        """The first words of each step in the history."""
        self.use("Keep")
        return self.page.locator("#history li p:first-child").all_inner_texts()[1:]

    def table(self, selector):
        """Its rows, each by heading."""
        headings, *rows = self.page.locator(f"{selector} tr").evaluate_all(
            "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.innerText))"
        )
        return [dict(zip(headings, row, strict=True)) for row in rows]

    def text(self, selector):
        return self.page.inner_text(selector)

    def download(self, name, folder):
        with self.page.expect_download() as started:
            self.use(name)
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path


class Twin:
    """The same edits in Python."""

    def __init__(self, model, rows):
        self.model, self.rows = model, rows

    def edit(self, *changes, **options):
        self.model = refit(self.model, self.rows, changes=changes, **options)


def replayed(tab, folder, command):
    tab.use("Keep")
    tab.download("Download the edits", folder)
    command(*shell_words(tab.page.text_content("#replay"))[1:])
    return (folder / "replayed.json").read_bytes()
