"""scikit-learn's callbacks. A fit is a task, and its subtasks are stages of the solver's work."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.callback import CallbackContext, CallbackSupportMixin, with_callbacks

from .._api.fit import solve
from .._inputs.design import Design
from ._base import Penalised

# Solves (X, y, alpha, options), stores the coefficients in a dtype, and sets `n_iter_`.
type Finish = Callable[[Design, Any, float, dict[str, Any], type], None]


class Monitored(CallbackSupportMixin, Penalised):
    """Reports its fits to the callbacks given to `set_callbacks`."""

    @property
    def _has_callbacks(self) -> bool:
        return hasattr(self, "_skl_callbacks")

    def _run(
        self, work: Callable[[Finish], None], X: Any, y: Any, weight: Any, routed: Any
    ) -> None:
        """Do the `work` of a fit, which makes its last solve with the function it is given."""
        if not self._has_callbacks:
            work(self._finish)
        elif routed is None:
            self._run_as_task(work, X, y, self._get_manual_callback_params(weight))
        else:
            self._run_as_task(work, X, y, routed.callback)

    def _finish(
        self, design: Design, y: Any, alpha: float, options: dict[str, Any], dtype: type
    ) -> None:
        fit = self._solve(design, y, alpha, options)
        self._store(fit.coef, fit.intercept, dtype)

    @with_callbacks
    def _run_as_task(self, work: Callable[[Finish], None], X: Any, y: Any, metadata: Any) -> None:
        def begin(task: CallbackContext) -> CallbackContext:
            return task.call_on_fit_task_begin(**shown, metadata=metadata["on_fit_task_begin"])

        def end(task: CallbackContext) -> bool:
            return task.call_on_fit_task_end(
                **shown, metadata=metadata["on_fit_task_end"], reconstruction_attributes={}
            )

        def finish_in_stages(
            design: Design, codes: Any, alpha: float, options: dict[str, Any], dtype: type
        ) -> None:
            # The solver shows its coefficients only when it returns. Each stage may take twice
            # the sweeps of the one before, so that restarts are few.
            start, n_iter = options["coef_init"], 0
            for stage in range(n_stages):
                task = begin(root.subcontext(task_name="iteration"))
                limit = {"max_iter": 2**stage, "warn": False}
                if stage == n_stages - 1:
                    limit = {"max_iter": options["max_iter"] - n_iter}
                fit = solve(design, codes, alpha, **options | limit | {"coef_init": start})
                self._store(fit.coef, fit.intercept, dtype)
                start, n_iter = fit.coef, n_iter + fit.n_iter
                if end(task) or fit.converged:
                    break
            self._record(replace(fit, n_iter=n_iter), options)

        shown = {"estimator": self, "X": X, "y": y}
        n_stages = max(self._options()["max_iter"].bit_length(), 1)
        root = begin(self._init_callback_context(max_subtasks=n_stages))
        work(finish_in_stages)
        end(root)
