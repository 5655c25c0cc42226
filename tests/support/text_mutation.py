"""Random edits of an input file, for tests of parsers."""

FRAGMENTS = [*"[]{}():;,.-*&!'\"\n\t #~?|>/\\0\0\x85", "1e99", "-1", "null", "9" * 300]


def mutate_text(text, generator, keywords):
    """Return `text` with up to three ranges replaced by nothing, punctuation, a number or one of `keywords`."""
    for _ in range(generator.randint(1, 3)):
        start = generator.randrange(len(text) + 1)
        end = start + generator.choice([0, 1, 5])
        text = text[:start] + generator.choice(["", *FRAGMENTS, *keywords]) + text[end:]
    return text
