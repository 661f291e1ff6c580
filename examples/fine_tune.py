"""Fine-tune a model on working days that are resampled from a file of past orders.

python examples/fine_tune.py --init vrptw --updates 200
"""

import argparse
from pathlib import Path

import agents
import tcvrp_env

CUSTOMERS_A_DAY = 25

orders = tcvrp_env.read(Path(__file__).with_name("orders.csv"), capacity=50, speed=25)


def resampled_day(rng):
    """Some of the known addresses, each with the demand and the window of a random past order."""
    addresses = 1 + rng.choice(orders.num_customers, CUSTOMERS_A_DAY, replace=False)
    rows = [0, *(1 + rng.integers(orders.num_customers, size=CUSTOMERS_A_DAY))]  # the depot stays
    wishes = {name: getattr(orders, name)[rows] for name in ("demand", "early", "late", "service")}
    return orders.subset(addresses).replace(**wishes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--init", default="vrptw", help="a shipped model's name or a run's folder")
    parser.add_argument("--updates", type=int, default=200)
    parser.add_argument("--out", default="runs/fine-tuned")
    args = parser.parse_args()

    tuned = agents.train(
        args.out,
        env="VRPTW-v0",
        generator=resampled_day,
        init=args.init,
        updates=args.updates,
    )
    new_days = tcvrp_env.Task.of("VRPTW-v0", generator=resampled_day).sample(16, seed=1)
    print(agents.compare(new_days, {"fine-tuned": tuned, "before": agents.load(args.init)}))
