"""The text around a question and its response (the paper's Figures 5 and 7)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Template:
    """Read in order: `opening`, the question, `bridge`, the response.

    The parts are joined, never formatted, so braces in a user's text mean nothing.
    """

    opening: str
    """The same for every request, so the model reads it only once."""
    bridge: str = ""
    tidy: bool = False
    """Whether "paris", "**Paris**" and "Paris." are all read as the last."""


def answer_template(instruction: str | None) -> Template:
    """The paper's question-and-answer layout, under one of its instructions or none."""
    heading = f"### Instruction\n{instruction}\n\n" if instruction else ""
    return Template(opening=f"{heading}### Question\n", bridge="\n### Answer\n")


PAPER_INSTRUCTION = "Compose a concise answer within a single sentence."
PAPER_TEMPLATE = answer_template(PAPER_INSTRUCTION)
ANSWER_STOPS = ("\n\n", "\n#")
"""A model that has answered goes on with a blank line or the template's next heading."""

STATEMENT_TEMPLATE = Template(
    opening="### Instruction\nSay whether the statement is true or false.\n\n### Statement\n", tidy=True
)
"""Told what is coming, the model weighs the statement while it reads it. Nothing is generated."""
