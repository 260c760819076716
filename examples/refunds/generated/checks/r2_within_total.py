def check(response, context):
    reply = response["json"]
    refund = reply.get("refund") if isinstance(reply, dict) else None
    if not isinstance(refund, int | float):
        return {"passed": False, "message": "the reply names no refund"}
    total = context["input"]["order_total"]
    return {"passed": refund <= total, "message": f"it refunds {refund:g} of an order of {total:g}"}
