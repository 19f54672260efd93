from dataclasses import dataclass

ORDERS = {("Ada", "A-1"): {"euros": 47, "state": "lost in transit"}}


@dataclass
class Customer:
    name: str
