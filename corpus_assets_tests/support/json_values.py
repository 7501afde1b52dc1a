"""Seeded values of a JSON field, whose type rarely but surely varies."""


def field_values(rng, count, large_integers=False):
    makers = [
        lambda: rng.randrange(2**62 if large_integers and rng.random() < 0.05 else 100),
        lambda: rng.choice([0.5, 3.0, -1e300]),
        lambda: rng.choice(["n/a", "12", "é"]),
        lambda: rng.random() < 0.5,
        lambda: None,
        lambda: {key: rng.choice([1, 2, None]) for key in rng.sample("abcd", rng.randint(0, 2))},
        lambda: {"e": rng.choice([{}, {"f": 1.5}, {"g": [1]}, {"f": True}]), "a": 0.5},
        lambda: [rng.randrange(3) for _ in range(rng.randrange(3))],
        lambda: [rng.choice([1.5, None, 2])],
        lambda: [{key: "x"} for key in rng.sample("abc", rng.randrange(3))],
    ]
    usual = rng.randrange(len(makers))
    rare = [makers[(usual + 1) % len(makers)], *rng.sample(makers, rng.randrange(3))]
    return [rng.choice(rare)() if rng.random() < 4 / count else makers[usual]() for _ in range(count)]
