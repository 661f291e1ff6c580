import numpy as np
import pytest

from tcvrp_env import InputError, read

ORDERS = """\
id,lat,lon,demand,early,late,service
depot,48.2100,16.3700,0,07:00,19:00,0
007,48.2250,16.3550,4,09:15,10:45,10
Bäckerei Groß,48.1950,16.3400,2.5,07:30,13:00,5
=2+2,48.2000,16.4000,3,13:30,15:00,5
<b>Café</b>,48.2300,16.3900,6,,,15
"""


@pytest.fixture
def orders():
    """The text of a clean file of orders."""
    return ORDERS


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and give the path."""

    def save(content, name="orders.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def instance(saved):
    return read(saved(ORDERS), capacity=10, vehicles=2, speed=30)


@pytest.fixture
def refusal():
    """The message with which a reader refuses a file, checked to be one line that names a file."""

    def message(path, *arguments, reader=read, **options):
        with pytest.raises(InputError) as caught:
            reader(path, *arguments, **options)
        assert "\n" not in str(caught.value)
        assert str(caught.value).startswith(str(path.parent))
        return str(caught.value)

    return message


@pytest.fixture
def assert_same():
    def compare(first, second):
        assert (first.ids, first.capacity) == (second.ids, second.capacity)
        for name in ("coords", "demand", "early", "late", "service", "distances", "durations"):
            np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)

    return compare
