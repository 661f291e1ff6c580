"""Random instances, and the other sources that episodes draw theirs from."""

from tcvrp_env.generators.base import Generator
from tcvrp_env.generators.broad import Broad, Districts
from tcvrp_env.generators.shipments import Shipments
from tcvrp_env.generators.variants import Variants
from tcvrp_env.generators.windows import Deadlines, HardWindows, SoftWindows

GENERATORS: dict[str, type[Generator]] = {
    "deadlines": Deadlines,
    "hard-windows": HardWindows,
    "soft-windows": SoftWindows,
    "broad": Broad,
    "districts": Districts,
    "variants": Variants,
    "shipments": Shipments,
}
