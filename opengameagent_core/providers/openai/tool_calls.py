"""Puts tool calls together from fragments whose `index` and `id` cannot be relied on."""

import orjson

from opengameagent_core.domain.reply import Block, Reply
from opengameagent_core.providers.openai.chunks import CallDelta, Function


class ToolCalls:
    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._by_index: dict[int | None, Block] = {}
        self._by_id: dict[str, Block] = {}
        self._latest: Block | None = None

    def add(self, delta: CallDelta) -> None:
        function = delta.function or Function()
        call_id, name, arguments = str(delta.id or ""), function.name, function.arguments
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else orjson.dumps(arguments).decode()
        block = self._continued(delta.index, call_id, name, arguments)
        if block is None:
            if not (call_id or name or arguments):
                return
            block = self._reply.open("tool_call", call_id, name)
            self._by_id[call_id] = self._by_index[delta.index] = block
        self._latest = block
        block.call_id = block.call_id or call_id
        block.name = block.name or name
        if delta.extra_content and delta.extra_content.google:
            block.signature = delta.extra_content.google.thought_signature or block.signature
        if arguments.startswith("{") and _is_replaced(block, arguments):
            block.pieces.clear()
        if arguments:
            self._reply.write(block, arguments)

    def _continued(
        self, index: int | None, call_id: str, name: str | None, arguments: str
    ) -> Block | None:
        """The call that a fragment belongs to, or None if it starts one."""
        named = self._by_id.get(call_id) if call_id else None
        placed = self._latest if index is None else self._by_index.get(index)
        if not name:
            if index is None or placed:
                return named or placed
            # An index not seen before: a call whose name comes later, or a miscounted fragment.
            return named or (None if call_id else self._latest)
        block = placed and (named or placed)
        if block is None or not block.name:
            return block
        if name != block.name or (call_id and block.call_id and call_id != block.call_id):
            return None
        # The name is repeated with every fragment, or the same tool is called again.
        if not arguments.lstrip().startswith("{") or not _is_whole(block):
            return block
        return block if call_id and _is_replaced(block, arguments) else None


def _is_whole(block: Block) -> bool:
    if not block.pieces or not block.pieces[-1].rstrip().endswith("}"):
        return False
    try:
        orjson.loads("".join(block.pieces))
    except orjson.JSONDecodeError:
        return False
    return True


def _is_replaced(block: Block, arguments: str) -> bool:
    """After a `{}` placeholder, or when the whole text is sent once more at the end."""
    return _is_whole(block) and "".join(block.pieces) in ("{}", arguments)
