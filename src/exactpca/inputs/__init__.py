"""The only place that inspects the types of users' data."""

from exactpca.inputs.opened import Opened
from exactpca.inputs.opening import open_data, open_for_model, open_scores
from exactpca.inputs.weights import select_rows

__all__ = ["Opened", "open_data", "open_for_model", "open_scores", "select_rows"]
