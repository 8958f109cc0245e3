"""Gives asynchronous instructions their plain forms. XLA's importer takes only some of them."""

from .protos import Message

_PLAIN = {
    "all-gather-start": "all-gather",
    "all-reduce-start": "all-reduce",
    "collective-permute-start": "collective-permute",
    "async-start": "call",
}


def make_plain(module: Message) -> bool:
    """Make each async start do the work, and remove its updates and end. Returns whether any changed."""
    is_changed = False
    for computation in module.computations:
        by_id = {member.id: member for member in computation.instructions}
        replaced: dict[int, int] = {}
        for done in (member for member in computation.instructions if member.opcode.endswith("-done")):
            chain = [done]
            while chain[-1].operand_ids and (chain[-1] is done or chain[-1].opcode == "async-update"):
                chain.append(by_id[chain[-1].operand_ids[0]])
            if (start := chain.pop()).opcode in _PLAIN:
                start.opcode = _PLAIN[start.opcode]
                start.shape.CopyFrom(done.shape)
                start.ClearField("async_execution_thread")
                start.ClearField("output_operand_aliasing")
                replaced |= {converted.id: start.id for converted in chain}
        if replaced:
            _remove(computation, replaced)
            is_changed = True
    return is_changed


def _remove(computation: Message, replaced: dict[int, int]) -> None:
    for index in reversed(range(len(computation.instructions))):
        instruction = computation.instructions[index]
        if instruction.id in replaced:
            del computation.instructions[index]
        else:
            instruction.operand_ids[:] = [replaced.get(id_, id_) for id_ in instruction.operand_ids]
            # Control dependencies only order what the schedule may overlap.
            instruction.ClearField("control_predecessor_ids")
    computation.root_id = replaced.get(computation.root_id, computation.root_id)
