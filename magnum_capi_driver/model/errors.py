"""Errors, sorted by what their reader should do."""


class Refusal(Exception):
    """The request cannot work, and nothing was changed.

    The CLI prints an error only up to its first dot. So `summary` is one sentence of our own
    words, giving the cause and the way out, and names and versions belong in `detail`.
    """

    def __init__(self, summary: str, detail: str = "") -> None:
        # A name that slips into the summary must not cut the way out off.
        self.summary = summary.replace(".", "\N{ONE DOT LEADER}")
        self.detail = detail
        super().__init__(f"{self.summary}. {detail}".strip())


class Unavailable(Exception):
    """A service gave no answer. Never means that something is absent; try again later."""
