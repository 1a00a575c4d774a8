import runpy
import sys
from pathlib import Path

import numpy as np

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "recommend.py")


def hit_rates(monkeypatch, capsys, tmp_path, history):
    """Run the example on a log of 40 customers; return purchases, model's and baseline's rate."""
    lines = [
        f"{customer:05},{step // 5 * 3600},X{item},{quantity},1.5"
        for customer in range(40)
        for step, item in reversed(list(enumerate(history(customer))))
        for quantity in (2, -1)
    ]
    log = tmp_path / "log.csv"
    log.write_text("\n".join(["customer_id,unix_time,stock_code,quantity,unit_price", *lines]))
    monkeypatch.setattr(sys, "argv", [EXAMPLE, str(log), "--epochs", "8"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    [line] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("all")]
    return [float(word) for word in line.split()[1:]]


def test_the_model_learns_an_order_that_popularity_cannot(monkeypatch, capsys, tmp_path):
    purchases, model, popular = hit_rates(
        monkeypatch, capsys, tmp_path, lambda c: (c * 35 + np.arange(45 if c else 1)) % 100
    )
    assert purchases % 44 == 0  # Whole customers, without their returns and first purchases.
    assert model > 0.9
    assert popular < 0.3


def test_nothing_of_the_answer_leaks_into_the_inputs(monkeypatch, capsys, tmp_path):
    random = np.random.default_rng(0)
    _, model, _ = hit_rates(monkeypatch, capsys, tmp_path, lambda _: random.integers(200, size=45))
    assert model < 0.16  # Chance is 0.1.
