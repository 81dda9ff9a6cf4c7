from dataclasses import replace

from pinose.offline.labelling.answer_rows import agreed_answers, served_answers
from pinose.offline.labelling.corpus import Row
from pinose.offline.training.head_examples import short_answer_examples


def voted(question, response, label):
    return Row(question, response, label, float(label), labelled_by="votes")


def test_only_the_answer_that_the_server_would_give_is_checked():
    def answered(question, *texts):
        return {"question": question, "responses": [{"text": text, "finished": True} for text in texts]}

    rows = [voted("Who?", "Ada did.", True), voted("Who?", "Bob", False), voted("When?", "1990", True)]
    sampled = [answered("Who?", "Ada did.", "Bob"), answered("When?", "I don't know.", "1990")]
    assert served_answers(rows, sampled) == [{"question": "Who?", "response": "Ada did."}]


def test_a_label_is_kept_only_where_the_self_check_agrees_though_it_says_yes_to_all():
    log_odds = {"a": 9, "b": 8, "doubted": 2, "c": 1, "d": 2, "believed": 8}
    rows = [voted("Who?", text, text in ("a", "b", "doubted")) for text in log_odds]
    checked = [{"question": "Who?", "response": text, "log_odds": value} for text, value in log_odds.items()]
    kept = agreed_answers(rows, checked)
    assert {row.response: row.label for row in kept} == {"a": True, "b": True, "c": False, "d": False}
    assert {row.labelled_by for row in kept} == {"votes and self-check"}
    assert agreed_answers(rows[:3], checked) == []


def test_short_answers_get_a_head_only_from_enough_checked_answers():
    sentence = Row("Why?", "Ice floats.", True, 1.0, kind="sentence")
    unchecked = [voted(f"Who is {number}?", "Ada.", number % 2 == 0) for number in range(40)]
    checked = [replace(row, labelled_by="votes and self-check") for row in unchecked]
    assert short_answer_examples([sentence, *unchecked]) == short_answer_examples([sentence, *checked[1:]]) == []
    origins = [example.origin for example in short_answer_examples([*checked, sentence])]
    assert origins == ["sentence"] + ["own_answer"] * 40
