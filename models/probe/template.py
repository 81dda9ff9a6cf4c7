"""The text around a question and its response that a head reads. The plain layouts are the paper's Figures 5 and 7."""

from dataclasses import dataclass

from pinose.models.executors.tokenizer import Tokenizer


@dataclass(frozen=True)
class Labels:
    """The words that introduce each part of a text. A part that is absent is left out with its label."""

    documents: str = "Documents:\n"
    question: str = "Question: "
    lead_in: str = "Earlier in the answer: "
    sentence: str = "Sentence:"
    worked_out: str | None = None
    """Without this label, the model is not shown what code has worked out."""


@dataclass(frozen=True)
class Template:
    """Read in order: `opening`, the question, `bridge`, the response. With `labels`, those lay out the parts instead.

    The parts are joined, never formatted, so braces in a user's text mean nothing.
    """

    opening: str
    """The prefix. It is the same for every request, so the model reads it only once."""
    bridge: str = ""
    tidy: bool = False
    """Whether "paris", "**Paris**" and "Paris." are all read as the last."""
    labels: Labels | None = None
    chat: bool = False
    """Whether `opening` is the start of a chat, with control tokens to obey."""


def answer_template(instruction: str | None) -> Template:
    """The paper's question-and-answer layout, under one of its instructions or none."""
    heading = f"### Instruction\n{instruction}\n\n" if instruction else ""
    return Template(opening=f"{heading}### Question\n", bridge="\n### Answer\n")


PAPER_INSTRUCTION = "Compose a concise answer within a single sentence."
PAPER_TEMPLATE = answer_template(PAPER_INSTRUCTION)
NEXT_HEADING = "\n#"
ANSWER_STOPS = ("\n\n", NEXT_HEADING)
"""A model that has answered goes on with a blank line or the template's next heading."""

CHECKER = "You are a careful fact checker."
KNOWLEDGE_TASK = (
    "Here is a question and one sentence from an answer to it. Is that sentence factually correct? "
    "Reply with Yes or No.\n\n"
)
CONTEXT_TASK = (
    "Read the documents, then one sentence from an answer. Is everything in that sentence supported by the "
    "documents? Reply with Yes or No.\n\n"
)


def checking_template(tokenizer: Tokenizer, task: str) -> Template:
    """A user's turn that sets the task, in the model's chat template if it has one. It ends with the sentence."""
    labels = Labels(worked_out="Worked out from the documents: ")
    if not tokenizer.has_chat_template:
        return Template(f"{CHECKER}\n\n{task}", tidy=True, labels=labels)
    before, _ = tokenizer.chat_frame(CHECKER)
    return Template(before + task, tidy=True, labels=labels, chat=True)
