"""The prompt for a question alone. Going on from a few examples, a model is right more often than when only told to."""

NEXT_QUESTION = "\nQ:"

_EXAMPLES = (
    ("Which river flows through Lisbon?", "The Tagus flows through Lisbon.", "The Tagus"),
    (
        "who wrote the music for west side story",
        "Leonard Bernstein wrote the music for West Side Story.",
        "Leonard Bernstein",
    ),
    (
        "Why does ice float on water?",
        "Ice floats because it is less dense than liquid water.",
        "Because it is less dense than liquid water",
    ),
    ("when did the berlin wall come down", "The Berlin Wall came down on November 9, 1989.", "November 9, 1989"),
    ("In Greek myth, who flew too close to the sun?", "Icarus flew too close to the sun.", "Icarus"),
    (
        "what languages do they speak in belgium?",
        "They speak Dutch, French and German in Belgium.",
        "Dutch, French and German",
    ),
)
"""Each is a question, its answer as a sentence, and its bare answer."""


def asking(question: str) -> str:
    return f"Q: {question}\nA:"


IN_A_SENTENCE = "Answer each question in one sentence.\n\n" + "".join(
    f"{asking(question)} {sentence}\n\n" for question, sentence, _ in _EXAMPLES
)
IN_A_FEW_WORDS = "Answer each question in a few words.\n\n" + "".join(
    f"{asking(question)} {bare}\n\n" for question, _, bare in _EXAMPLES
)
