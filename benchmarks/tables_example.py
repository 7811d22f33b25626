"""Makes up the example pair that ships in the package: a shop's orders in two quarters.

In the second, amounts are higher, a new way to pay has come, and ratings are often missing.
Delivery time has also stopped following distance, which only the joint test can see.
"""

import numpy as np
import pandas as pd

from kullback.tables import example_paths

ROWS = 1200


def orders(later, random):
    def pick(shares):
        return random.choice(list(shares), ROWS, p=list(shares.values()))

    far = random.normal(size=ROWS)
    link = 0.2 if later else 0.8
    slow = link * far + np.sqrt(1 - link**2) * random.normal(size=ROWS)
    payments = {"card": 0.62, "transfer": 0.23, "invoice": 0.15}
    if later:
        payments = {"card": 0.54, "transfer": 0.21, "invoice": 0.13, "wallet": 0.12}
    rating = pd.Series(pick({1: 0.05, 2: 0.07, 3: 0.16, 4: 0.34, 5: 0.38}), dtype="Int64")
    days = np.sort(random.integers(91, size=ROWS)) + 91 * later
    return pd.DataFrame(
        {
            "order_id": np.arange(ROWS) + 10_001 + ROWS * later,
            "ordered": np.datetime64("2024-01-01") + days,
            "region": pick({"north": 0.35, "south": 0.3, "east": 0.2, "west": 0.15}),
            "product": [f"P{rank:03}" for rank in random.zipf(1.4, ROWS) % 300],
            "payment": pick(payments),
            "amount": np.round(random.lognormal(3.6 + 0.3 * later, 0.6, ROWS), 2),
            "distance_km": np.round(np.exp(5 + 0.5 * far)).astype(int),
            "delivery_hours": np.round(np.exp(3.6 + 0.35 * slow), 1),
            "gift": pick({"true": 0.1, "false": 0.9}),
            "rating": rating.mask(random.random(ROWS) < (0.25 if later else 0.04)),
        }
    )


def main():
    random = np.random.default_rng(2024)
    for later, path in enumerate(example_paths()):
        orders(later, random).to_csv(path, index=False)


if __name__ == "__main__":
    main()
