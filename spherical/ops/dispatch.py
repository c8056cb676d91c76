"""The one place that picks between an operation's torch form and its CPU loop."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from spherical.ops.cpu.launch import LoopUnavailable
from spherical.ops.torch_private import has_storage, is_tracing, operators_are_watched

Gradients = Sequence[Tensor | None]

_PLAIN = Tensor, nn.Parameter
_loops_on = (
    os.environ.get("SPHERICAL_LOOPS") != "0" and os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"
)


class Operation(ABC):
    """An instance holds the constants. It is called with the tensors that may need gradients."""

    @abstractmethod
    def check(self, *operands: Tensor) -> None:
        """Refuse any shape that does not fit. The loops rely on this, and check nothing."""

    @abstractmethod
    def with_torch(self, *operands: Tensor) -> Tensor:
        """The definition. Other devices, export and unusual derivatives run it."""

    @abstractmethod
    def suits_loop(self, *operands: Tensor) -> bool:
        """Whether a loop exists for this case, and is worth calling."""

    @abstractmethod
    def with_loop(self, *operands: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        """The result, and what `backward` needs: by default the operands, then anything else."""

    def constants(self) -> Sequence[Tensor]:
        """One real tensor of each module whose tables the loop reads."""
        return ()

    def gradients_with_loop(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        raise NotImplementedError

    def __call__(self, *operands: Tensor) -> Tensor:
        self.check(*operands)
        # The compiler is asked first, so that it sees no comparison of the batch's size.
        if (
            not torch.compiler.is_compiling()
            and self.suits_loop(*operands)
            and _loops_can_take(*operands, *self.constants())
        ):
            try:
                if torch.is_grad_enabled() and any(operand.requires_grad for operand in operands):
                    return _WithLoops.apply(self, *operands)
                return self.with_loop(*operands)[0]
            except LoopUnavailable as error:
                _give_up_loops(error)
        return self.with_torch(*operands)

    def backward(
        self, gradient: Tensor, saved: Sequence[Tensor], needed: Sequence[bool]
    ) -> Gradients:
        # With gradients on, this pass will itself be differentiated.
        if not torch.is_grad_enabled() and _loops_can_take(gradient, *saved, *self.constants()):
            try:
                return self.gradients_with_loop(gradient, saved, needed)
            except LoopUnavailable as error:
                _give_up_loops(error)
        return self._gradients_with_torch(gradient, saved[: len(needed)])

    def _gradients_with_torch(self, gradient: Tensor, operands: Sequence[Tensor]) -> Gradients:
        with torch.enable_grad():
            # Views keep apart the gradients of operands that depend on one another.
            operands = [operand.view_as(operand) for operand in operands]
            result = self.with_torch(*operands)
        wanted = [operand for operand in operands if operand.requires_grad]
        found = iter(
            torch.autograd.grad(result, wanted, gradient, create_graph=torch.is_grad_enabled())
        )
        return [next(found) if operand.requires_grad else None for operand in operands]


class _WithLoops(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operation: Operation, *operands: Tensor) -> Tensor:
        result, saved = operation.with_loop(*operands)
        ctx.operation = operation
        ctx.save_for_backward(*saved)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.operation.backward(gradient, ctx.saved_tensors, ctx.needs_input_grad[1:])


def _loops_can_take(*tensors: Tensor) -> bool:
    """Only plain float32 tensors on the CPU, and only if nothing needs to see each operator."""
    for tensor in tensors:
        if type(tensor) not in _PLAIN or tensor.dtype is not torch.float32:
            return False
        if not (tensor.is_cpu and has_storage(tensor)) or tensor.is_neg():
            return False
    return _loops_on and not (
        operators_are_watched() or torch.is_autocast_enabled("cpu") or is_tracing()
    )


@contextmanager
def without_loops() -> Iterator[None]:
    """For a job that is over sooner than a loop would be compiled."""
    global _loops_on
    before, _loops_on = _loops_on, False
    try:
        yield
    finally:
        _loops_on = before


def _give_up_loops(error: LoopUnavailable) -> None:
    global _loops_on
    _loops_on = False
    warnings.warn(f"using torch's slower operators, since {error}", stacklevel=3)
