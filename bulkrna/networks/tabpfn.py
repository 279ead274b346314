"""A small model of the `tabpfn` package's v3 architecture, in the shape that pretraining expects."""

from dataclasses import asdict
from typing import Any, Literal

import torch
from tabpfn.architectures import tabpfn_v3
from torch import Tensor, nn

from bulkrna.networks.tabpfn_start import start_as_linear_model

MOST_CLASSES = 10
N_BUCKETS = 80


class SmallTabPFN(nn.Module):
    """TabPFN v3: attention within each column, then within each row, then between rows.

    Args:
        task: What it predicts. A checkpoint serves one task.
        cell_width: The width of a cell's embedding, a multiple of 32. A row's is three times this.
        column_layers: Layers in which each cell reads a summary of its column.
        layers: Layers of attention between rows.
        most_columns: The widest table it is given.
        members: How many permuted views of a table `tabpfn` averages when it predicts.
    """

    def __init__(
        self,
        task: Literal["regression", "classification"] = "regression",
        cell_width: int = 32,
        column_layers: int = 1,
        layers: int = 3,
        most_columns: int = 512,
        members: int = 2,
    ) -> None:
        super().__init__()
        self.task, self.most_columns, self.members = task, most_columns, members
        self.name = "classifier" if task == "classification" else "regressor"
        config = tabpfn_v3.TabPFNV3Config(
            max_num_classes=MOST_CLASSES if task == "classification" else 0,
            num_buckets=N_BUCKETS,
            embed_dim=cell_width,
            dist_embed_num_blocks=column_layers,
            dist_embed_num_heads=cell_width // 16,
            dist_embed_num_inducing_points=12,
            feat_agg_num_blocks=1,
            feat_agg_num_heads=cell_width // 16,
            feat_agg_num_cls_tokens=3,
            feat_agg_rope_base=10_000,
            nlayers=layers,
            icl_num_heads=3 * cell_width // 32,
            decoder_head_dim=32,
            decoder_num_heads=1,
            softmax_scaling_mlp_hidden_dim=16,
            use_nan_indicators=False,
            inference_chunk_cells=2**16,
            inference_col_chunk_size=16,
        )
        self.model = tabpfn_v3.get_architecture(config)
        # The package's borders reach 128 SD, which suits 5,000 buckets but with few unsettles the mean.
        self.model.regression_borders = (
            8 * torch.linspace(-3, 3, N_BUCKETS + 1).sinh() / torch.tensor(3.0).sinh()
        )
        start_as_linear_model(self.model)

    def forward(self, x_bnd: Tensor, context_bm: Tensor) -> Tensor:
        """Return logits over classes or buckets for the rows after the first m, of shape (b, n - m, c)."""
        # The architecture moves the first column to the end, and position is a hint that we want kept.
        return self.model(x_bnd.roll(1, dims=2).transpose(0, 1), context_bm.T.contiguous()).transpose(0, 1)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compile only the layers that act on cells, which hold most of the work, for any shape."""
        model: Any = self.model
        # Every batch has its own shape, and a size of one is compiled apart from the rest.
        torch.compiler.config.recompile_limit = 32
        for layer in model.feature_distribution_embedder.layers:
            layer.cross_attn_block1.compile(dynamic=True)
            layer.cross_attn_block2.compile(dynamic=True)
        readout = model.column_aggregator.blocks[-1]
        readout.forward_cross = torch.compile(readout.forward_cross, dynamic=True)

    def sensitive_parameters(self) -> list[nn.Parameter]:
        """Return the weights that act on cells. A wide row adds up their errors, so they need small steps."""
        model = self.model
        parts = (
            model.x_embed,
            model.col_y_encoder,
            model.feature_distribution_embedder,
            model.column_aggregator,
        )
        return [weight for part in parts for weight in part.parameters()]

    def checkpoint(self) -> dict[str, Any]:
        """Return the model in the format that `tabpfn`'s estimators load."""
        columns = {
            "name": "none",
            "categorical_name": "numeric",
            "max_features_per_estimator": self.most_columns,
        }
        return {
            "architecture_name": "tabpfn_v3",
            "config": asdict(self.model.config),
            "state_dict": self.model.state_dict(),
            "inference_config": {
                "PREPROCESS_TRANSFORMS": [columns | {"random_sign_flip_numericals": True}],
                "N_ESTIMATORS": self.members,
                "SOFTMAX_TEMPERATURE": 1.0,
                "FEATURE_SHIFT_METHOD": None,
                "FINGERPRINT_FEATURE": False,
                "MIN_UNIQUE_FOR_NUMERICAL_FEATURES": 1,
                "OUTLIER_REMOVAL_STD": None,
                "REGRESSION_Y_PREPROCESS_TRANSFORMS": [None],
                "REGRESSION_TARGET_SIGN_FLIP": True,
                "MAX_NUMBER_OF_CLASSES": MOST_CLASSES,
                "MAX_NUMBER_OF_FEATURES": self.most_columns,
                "MAX_NUMBER_OF_SAMPLES": 10_000,
                "MAX_CPU_SAMPLES": 10_000,
            },
            "bulkrna": {"format": 1},
        }
