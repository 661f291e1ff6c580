"""The fields that a sheet's columns can hold, with the headings that are known without a flag."""

import re
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Vocabulary:
    """Headings are without case, spaces, punctuation or a unit in brackets."""

    spellings: dict[str, str]  # for each field; the preferred one first
    not_modelled: dict[str, str]  # a pattern of headings, by what they ask for
    telling: tuple[set[str], ...]  # a row that has all the fields of one of these is the header

    @cached_property
    def meanings(self) -> dict[str, tuple[str, int]]:
        return {
            spelling: (field, rank)
            for field, spellings in self.spellings.items()
            for rank, spelling in enumerate(spellings.split())
        }

    def asks_for(self, spelling: str) -> str | None:
        """What a heading asks for that no plan would respect."""
        field = self.meanings.get(re.sub(r"^(second|2nd)|2$", "", spelling), ("",))[0]
        if spelling not in self.meanings and field in ("early", "late", "window", "demand"):
            return "second loads" if field == "demand" else "second windows"
        patterns = self.not_modelled.items()
        return next((name for name, each in patterns if re.fullmatch(each, spelling)), None)


_NEVER = {
    "breaks": r"(driver|lunch)?(breaks?|lunch|pause|rest)(start|end|from|to|time|duration|length)?",
    "skills": r"(required)?skills?(id|required)?",
}
ORDERS = Vocabulary(
    {
        "id": """id orderid customerid stopid nodeid locationid custno customerno orderno
            customernumber ordernumber name customername customer order stop node label no
            number""",
        "x": "x xcoord xcoordinate coordx easting",
        "y": "y ycoord ycoordinate coordy northing",
        "lat": "lat latitude",
        "lon": "lon longitude lng long",
        "demand": "demand quantity qty load weight amount units size volume",
        "early": """early earliest earliesttime earliestarrival ready readytime open opens opening
            opentime start starttime from timefrom twstart twearly twopen twfrom windowstart
            timewindowstart windowopen windowfrom notbefore""",
        "late": """late latest latesttime latestarrival due duedate duetime deadline close closes
            closing closetime end endtime to until timeto twend twlate twclose twto windowend
            timewindowend windowclose windowto notafter""",
        "window": "window timewindow deliverywindow timeslot slot",
        "service": """service servicetime serviceduration duration stoptime dwell dwelltime
            unloadtime""",
        "type": "type kind role nodetype stoptype",
        "depot": "depot isdepot",
        "pickup": "pickup pickups pickupquantity pickupdemand backhaul",
        "shipment": "shipment shipmentid",
        "prize": "prize prizes profit",
        "release": "release releasetime",
    },
    _NEVER
    | {
        "priorities": "priority",
        "limits for single orders": r"(shift|maxduration|maxdistance)(s|time|limit|length|id)?",
        "both ends of a shipment in one row": r"pickup(time|id|lat|lon|lng|latitude|longitude)",
    },
    ({"lat", "lon"}, {"x", "y"}, {"demand", "id"}),
)
FLEET = Vocabulary(
    {
        "name": "name vehicle van vehicleid id type",
        "capacity": "capacity payload maxload",
        "count": "count vehicles",
        "shift_start": "shiftstart start starttime early from",
        "shift_end": "shiftend end endtime late to",
        "shift": "shift",
        "available": "available active",
        "max_shift": "maxshift maxhours maxduration",
        "max_distance": "maxdistance range",
        "fixed_cost": "fixedcost",
        "distance_cost": "distancecost costperkm",
        "hour_cost": "hourcost costperhour",
        "open_route": "openroute openroutes open",
    },
    _NEVER
    | {"depots for single vehicles": r"(start|end|home)?(depot|lat|lon|lng|address|location)"},
    ({"capacity"}, {"name", "count"}),
)
IGNORE = "ignore"
