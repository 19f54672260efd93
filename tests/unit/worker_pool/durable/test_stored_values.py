import base64
import collections
import datetime
import os
import pickle
import uuid
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from chordal_worker_pool.kinds.framework import stored_values


class Order(BaseModel):
    at: datetime.datetime


@dataclass
class Cart:
    lines: list


@pytest.mark.parametrize(
    "value",
    [
        {1: (2, 3.5), None: frozenset({b"x"})},
        collections.defaultdict(list, a=[uuid.UUID(int=7)]),
        Cart([Order(at="2027-03-04T05:06:07+01:00")]),
    ],
)
def test_a_value_comes_back_as_it_was(value):
    assert repr(stored_values.read(stored_values.stored(value))) == repr(value)


@pytest.mark.parametrize("code", [os.getcwd, eval, type])
def test_what_is_no_data_is_neither_stored_nor_read(code):
    assert stored_values.stored([code]) is None
    with pytest.raises(pickle.PickleError):
        stored_values.read(base64.b64encode(pickle.dumps(code)).decode())
