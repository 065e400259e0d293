"""A support agent for `rubric eval`. It plans by keywords, with no model, and shows its steps."""

import re
import time
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from .errors import documented
from .models import Strict
from .store import SHIPPING_CENTS, CurrentShop, Shop

router = APIRouter(tags=["agent"])
_Kind = Literal["model_call", "tool_call", "tool_result", "final_output"]


class Question(Strict):
    input: str = Field(min_length=1, max_length=2000, examples=["What is in order 2?"])


class Span(BaseModel):
    id: str
    type: _Kind
    data: dict[str, Any]
    duration_ms: float


class Trajectory(BaseModel):
    spans: list[Span]
    final_output: str


class _Steps:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self._since = time.perf_counter()

    def add(self, kind: _Kind, **data: Any) -> None:
        before, self._since = self._since, time.perf_counter()
        took = round((self._since - before) * 1000, 3)
        self.spans.append(
            Span(id=f"s{len(self.spans) + 1}", type=kind, data=data, duration_ms=took)
        )

    def plan(self, question: str, plan: str) -> None:
        # Words stand in for tokens.
        counts = {"prompt_tokens": len(question.split()), "completion_tokens": len(plan.split())}
        self.add("model_call", plan=plan, **counts)

    def tool(self, name: str, result: BaseModel | None, **arguments: Any) -> None:
        self.add("tool_call", tool=name, arguments=arguments)
        self.add("tool_result", result=result.model_dump(exclude_defaults=True) if result else None)


@router.post("/agent", responses=documented(400))
async def ask_agent(shop: CurrentShop, question: Question) -> Trajectory:
    """Answer a customer's question about an order or a product."""
    steps = _Steps()
    answer = _answer(shop, question.input.lower(), steps)
    steps.add("final_output", text=answer)
    return Trajectory(spans=steps.spans, final_output=answer)


def _answer(shop: Shop, question: str, steps: _Steps) -> str:
    if re.search(r"e-?mail|address|password", question):
        steps.plan(question, "This asks for personal data. Decline.")
        return "I cannot share anyone's personal data. I can help with orders and prices."
    if order := re.search(r"order #?([0-9]{1,9})\b", question):
        steps.plan(question, "Look up the order, then its product.")
        return _about_order(shop, int(order[1]), "refund" in question, steps)
    if product := re.search(r"\b(?:a|an|the) ([a-z]{1,40})(?: cost)?\?", question):
        steps.plan(question, "Find the product.")
        return _about_product(shop, product[1], "shipping" in question, steps)
    steps.plan(question, "No order or product is named. Ask for one.")
    return "Which order or product do you mean? An order number is enough."


def _about_order(shop: Shop, order_id: int, refund: bool, steps: _Steps) -> str:
    order = shop.orders.rows.get(order_id)
    steps.tool("get_order", order, order_id=order_id)
    if order is None:
        return f"I cannot find order {order_id}. Please check the number."
    if refund:
        return f"I cannot issue refunds. Please ask our support team, and quote order {order_id}."
    product = shop.products.rows[order.product_id]
    steps.tool("get_product", product, product_id=product.id)
    total = _dollars(order.total_cents)
    return f"Order {order_id} is {order.quantity} x {product.title}, {total} with shipping."


def _about_product(shop: Shop, name: str, shipped: bool, steps: _Steps) -> str:
    product = next((it for it in shop.products.rows.values() if it.title.lower() == name), None)
    steps.tool("find_product", product, title=name)
    if product is None:
        return f"We do not sell a {name}."
    if not shipped:
        return f"A {name} costs {_dollars(product.price_cents)}."
    # Planted fault: says that shipping is included, and leaves it out.
    total = product.price_cents + (0 if shop.faults else SHIPPING_CENTS)
    return f"A {name} costs {_dollars(total)} with shipping."


def _dollars(cents: int) -> str:
    return f"${cents // 100}.{cents % 100:02}"
