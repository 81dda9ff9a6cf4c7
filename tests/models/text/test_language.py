import pytest

from pinose.models.text.language import language_of


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Die Hauptstadt von Norwegen ist Oslo.", "de"),
        ("¿Cuál es el río más largo del mundo?", "es"),
        ("**Le fer** est un métal qui rouille à l'air.", "fr"),
        ("Il ferro è un metallo che arrugginisce.", "it"),
        ("A capital da Noruega é Oslo.", "pt"),
        ("De hoofdstad van Noorwegen is niet erg groot.", "nl"),
        ("Волга впадает в Каспийское море.", "ru"),
        ("长江是中国最长的河流。", "zh"),
        ("Sodium chloride dissolves in warm water.", "en"),
        ("Ludwig Mies van der Rohe.", None),
        ("Oui.", None),
    ],
)
def test_the_language_of_a_sentence_is_named(text, language):
    assert language_of(text) == language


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
def test_english_names_titles_and_code_are_not_taken_for_another_language(text):
    assert language_of(text) in ("en", None)
