"""Gathering what a stack of format 1 or 2 needs to predict, and the recipes that its file left out."""

from typing import Any

from bulkrna.predictor.storage.kinds import build
from bulkrna.predictor.storage.released.schema import Saved

# Each kernel's view and decay, in the order of the experts.
_RECIPES = {
    "ridge": ("scores", 0),
    "logs": ("logs", 0),
    "local": ("logs", 0),
    "flattened": ("scores", 1),
    "even": ("scores", 0.7),
    "reweighted": ("scores", 0.5),
    "sparse": ("logs", 0.5),
    "markers": ("scores", 0.5),
}


def stack_regressor(saved: Saved) -> Any:
    state = _shared(saved)
    if "combiner_" in saved:
        combiner = saved.part("combiner_")
        state |= {"mean_": saved["mean_"], "scale_": saved["scale_"], "head_": combiner["head_"]}
        state["steady_gain_"] = combiner.get("steady_gain_", 0.0)
    return build("released_stack_regressor", 1, state)


def stack_classifier(saved: Saved) -> Any:
    state = _shared(saved)
    if "combiner_" in saved:
        combiner = saved.part("combiner_")
        state |= {name: combiner[name] for name in ("count_", "blocks_", "heads_")}
        state |= {"classes_": saved["classes_"], **combiner.part("softmax_")}
    return build("released_stack_classifier", 1, state)


def _shared(saved: Saved) -> dict[str, Any]:
    state = {"weights": saved["weights"], "covariates": saved["covariates"]}
    if "experts_" not in saved:  # the template of a calibrated stack
        return state
    experts = saved.part("experts_")
    return state | {
        "n_features_in_": saved["n_features_in_"],
        "normaliser_": experts["normaliser_"],
        "codings_": experts.part("covariates_")["codings_"],
        "experts_": _experts(experts),
        "blend_": saved.part("combiner_").part("blend_")["weights_"],
    }


def _experts(saved: Saved) -> Any:
    panel = saved.part("panel_")
    state = {
        "views": _views(panel.part("views_")),
        "kernels": {kernel["expert"]: _kernel(kernel) for kernel in panel.parts("kernels_")},
        "z_ng": panel["z_"],
        "covariates_nk": panel["covariates_"],
        "numeric_k": panel["numeric_"],
        "dual_enc": panel["duals_"],
        "intercept_ec": panel["intercepts_"],
        "loading_gk": panel["loadings_"],
    }
    if "ridge_" in saved:
        ridge = saved.part("ridge_")
        state |= {"selected": ridge["selected_"], "coef_gce": ridge["coef_"]}
        state |= {"mlp": saved["mlp_"], "share_c": saved["share_"]}
    return build("released_experts", 1, state)


def _views(saved: Saved) -> Any:
    trends = saved["trends_"]
    if not isinstance(trends, dict):  # format 1 left the logs their trend
        trends = {"logs": trends[:, :0], "scores": trends}
    state = {
        "trends": trends,
        "knot_kg": saved["knots_"],
        "centre_g": saved["centre_"],
        "scale_g": saved["scale_"],
    }
    return build("released_views", 1, state)


def _kernel(saved: Saved) -> Any:
    view, decay = _RECIPES[saved["expert"]]
    state = {
        "view": view,
        "decay": decay,
        "genes": saved["genes_"],
        "root_weight_g": saved["root_weight_"],
        "length_n": saved["length_"],
        "scale": saved["scale_"],
        # With format 1's zero, no sample counts as far from the training data.
        "least_likeness": saved.get("least_likeness_", 0.0),
        "to_lost_nk": saved.get("to_lost_"),
        "lost_nk": saved.get("lost_"),
        "to_place_nk": saved.get("to_place_"),
        "place_nk": saved.get("place_"),
    }
    return build("released_kernel", 1, state)
