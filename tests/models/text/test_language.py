import pytest

from pinose.models.text.language import is_foreign


@pytest.mark.parametrize(
    "text",
    [
        "Die Hauptstadt von Norwegen ist Oslo.",
        "¿Cuál es el río más largo del mundo?",
        "**Le fer** est un métal qui rouille à l'air.",
        "Волга впадает в Каспийское море.",
        "长江是中国最长的河流。",
    ],
)
def test_a_sentence_in_another_language_is_foreign(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1984",
        "π",
        "東京",
        "Ludwig Mies van der Rohe.",
        "Gabriel José de la Concordia García Márquez.",
        "À la recherche du temps perdu",
        "Sodium chloride dissolves in warm water.",
        "Cervantes wrote Don Quijote de la Mancha.",
        'The motto is "Liberté, égalité, fraternité".',
        "Run:\n```\nsudo apt-get install libfoo-dev && ldconfig -v\n```",
        "\ud800 Neon glows red in tubes.",
    ],
)
def test_english_names_titles_and_code_are_not(text):
    assert not is_foreign(text)
