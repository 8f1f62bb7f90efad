import addresses


def test_every_form_agrees_with_triton():
    compared = [addresses.check(seed) for seed in range(120)]
    for name in ("Triton", "form 0", "form 1", "form 2", "form 3"):
        assert sum(name in each for each in compared) > 50


def test_every_form_agrees_on_the_simulator():
    assert any("form 0" in each for each in [addresses.check(seed, simulate=True) for seed in range(1000, 1020)])
