"""Orders that arrive during the day and leave in waves: the simulator, which needs no solver."""

from tcvrp_env.dispatch.city import City
from tcvrp_env.dispatch.day import Day
from tcvrp_env.dispatch.wave import Wave

__all__ = ["City", "Day", "Wave"]
